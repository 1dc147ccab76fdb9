// What the viewer has narrowed the page to.

import { redraw } from "./store.js";

export const filter = { text: "", phase: "", version: "", page: 0 };

/** @param {Partial<typeof filter>} change */
export function setFilter(change) {
  Object.assign(filter, { page: 0 }, change);
  redraw();
}

/**
 * Keeps the items whose texts hold every word of the filter.
 * @template T @param {T[]} items @param {(item: T) => unknown[]} textsOf
 */
export function matching(items, textsOf) {
  const words = filter.text.toLowerCase().split(/[\s/]+/).filter(Boolean);
  if (!words.length) return items;
  return items.filter((item) => {
    const text = textsOf(item).join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
}
