// The table of window objects.

import { deleteWindow, nameOf } from "./dialogs.js";
import { button, h, show } from "./dom.js";
import { paged } from "./pager.js";
import { store } from "./store.js";
import { coming, days, describe, laneLayer, laneStrip } from "./timeline.js";

const position = { page: 0 };

export function drawWindows() {
  const all = [...store.window.values()].sort((a, b) => a.namespace.localeCompare(b.namespace) || a.name.localeCompare(b.name));
  if (!all.length) return show("windows", h("p.empty", {}, "You can see no window object. Open a namespace above for all the windows that apply to it."));
  const { rows, controls } = paged(all, position, "windows");
  show("windows",
    h("table", {},
      h("thead", {}, h("tr", {}, h("th.name", {}, "Window"), h("th", {}, "Rule"), h("th.action", { "aria-label": "Actions" }), h("th.week", {}, days()))),
      rows.map(windowRows)),
    controls && h("div.bar.foot", {}, controls));
}

/** @param {WindowEntry} entry */
function reach({ namespace, appliesTo, contexts }) {
  const where = !appliesTo
    ? `by reference${namespace && ` in ${namespace}`}`
    : namespace || `imposed on ${appliesTo.namespaces?.join(", ") ?? (appliesTo.namespaceSelector ? "namespaces by label" : "all")}`;
  return [where, appliesTo?.contexts && `for ${appliesTo.contexts.join(", ")}`, `reaches ${contexts || "no Context"}`].filter(Boolean).join(" · ");
}

/** @param {WindowEntry} entry */
function windowRows(entry) {
  /** @type {(Lane | undefined)[]} */
  const lanes = store.schedule.get(entry.schedule)?.lanes ?? [undefined];
  const rowspan = String(lanes.length);
  return h("tbody", {}, lanes.map((lane, i) => h("tr", {},
    i === 0 && h("th", { scope: "row", rowspan }, entry.name, entry.active && entry.contexts > 0 && h("span.tag.active", {}, "active"),
      h(entry.contexts ? "div.muted" : "div.warning", {}, reach(entry))),
    h("td", {},
      h("div", {}, lane ? describe(lane, entry.objects) : "It has no windows"),
      h("div.muted", {}, [lane?.description, lane?.schedule && coming([laneLayer(lane)], 1)[0]].filter(Boolean).join(" · ")),
      i === 0 && entry.problems?.map((problem) => h("div.error", {}, problem))),
    i === 0 && h("td.action", { rowspan }, button("Delete", `window ${nameOf(entry)}`, () => deleteWindow(entry))),
    h("td.week", {}, lane && laneStrip(lane)))));
}
