import { h } from "./dom.js";
import { redraw } from "./store.js";

export const pageSize = 25;

/**
 * Cuts one page out of a list, so that drawing takes as long for a thousand rows as for a few.
 * @template T @param {T[]} items @param {{page: number}} position @param {string} what @param {number} size
 */
export function paged(items, position, what, size = pageSize) {
  const last = Math.max(0, Math.ceil(items.length / size) - 1);
  position.page = Math.min(position.page, last);
  const start = position.page * size;
  const rows = items.slice(start, start + size);
  /** A disabled button would drop the focus. @param {string} label @param {number} page */
  const turn = (label, page) => {
    const possible = page >= 0 && page <= last;
    const name = `${label} page of ${what}`;
    const click = () => {
      if (possible) position.page = page;
      redraw();
    };
    return h("button", { click, "data-key": name, "aria-label": name, "aria-disabled": String(!possible) }, label);
  };
  const controls = last > 0 && h("div.heading", {},
    turn("Previous", position.page - 1), turn("Next", position.page + 1), h("span.muted", {}, `${start + 1}–${start + rows.length} of ${items.length}`));
  return { rows, controls };
}
