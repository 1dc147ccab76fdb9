// The table of Contexts, each with its week, and the details of the one that is open.

import { details } from "./details.js";
import { byId, h, show } from "./dom.js";
import { filter, matching, setFilter } from "./filter.js";
import { paged, pageSize } from "./pager.js";
import { pausesOf, textsOfPause } from "./pauses.js";
import { redraw, store } from "./store.js";
import { days, forecastLayers, strip } from "./timeline.js";

const phases = ["Running", "Sleeping", "Progressing", "Pending", "Stopping", "Stopped", "Paused", "Suspended", "Draining", "Stalled"];

/** The key of the open row. It is undefined until the viewer has chosen. @type {string | undefined} */
let opened;

/** @param {ContextEntry} c */
const keyOf = (c) => `${c.namespace}/${c.name}`;

/** It names a CSS class, so it is one of the known. @param {ContextEntry} c */
export const phaseOf = (c) => (phases.includes(c.phase) ? c.phase : "Pending");

export function sortedContexts() {
  const order = (/** @type {string} */ a, /** @type {string} */ b) => Number(a > b) - Number(a < b);
  return [...store.context.values()].sort((a, b) => order(a.namespace, b.namespace) || order(a.name, b.name));
}

/** @param {ContextEntry} c */
export function reveal(c) {
  opened = keyOf(c);
  /** @type {HTMLInputElement} */ (byId("search")).value = "";
  setFilter({ text: "", phase: "", version: "", page: Math.floor(sortedContexts().indexOf(c) / pageSize) });
  /** @type {HTMLElement | null} */ (byId("contexts").querySelector("[aria-expanded=true]"))?.focus();
}

/** @param {ContextEntry[]} all */
export function drawContexts(all) {
  const found = matching(all.filter((c) => !filter.version || filter.version === `${c.name} ${c.current}`), (c) =>
    [c.namespace, c.name, c.current, c.target, c.wave, phaseOf(c), c.reason, c.why, c.pinState, pausesOf(c).map(textsOfPause)]);
  show("phases",
    phases.map((phase) => phaseChip(phase, found.filter((c) => phaseOf(c) === phase).length)),
    filter.version && h("button.chip", { click: () => setFilter({ version: "" }), "aria-pressed": "true" }, filter.version, h("small", {}, "×")));

  const { rows, controls } = paged(found.filter((c) => !filter.phase || phaseOf(c) === filter.phase), filter, "namespaces");
  show("pages", controls);
  if (!rows.length) return show("contexts", h("p.empty", {}, all.length ? "No Context matches." : "There is no Context here yet."));
  const open = opened ?? (all.length === 1 ? keyOf(all[0]) : "");
  show("contexts", h("table", {},
    h("thead", {}, h("tr", {}, h("th.name", {}, "Namespace"), h("th.narrow", {}, "Version"), h("th", {}, "State"), h("th.week", {}, days()))),
    rows.map((c) => (keyOf(c) === open ? h("tbody.opened", {}, row(c, true), details(c)) : h("tbody", {}, row(c, false))))));
}

/** @param {string} phase @param {number} count */
function phaseChip(phase, count) {
  const pressed = filter.phase === phase;
  const click = () => setFilter({ phase: pressed ? "" : phase });
  return (count > 0 || pressed) && h(`button.chip.${phase}`, { click, "data-key": phase, "aria-pressed": String(pressed) }, h("i"), phase, h("small", {}, count));
}

/** @param {ContextEntry} c @param {boolean} isOpen */
function row(c, isOpen) {
  const toggle = () => {
    opened = isOpen ? "" : keyOf(c);
    redraw();
  };
  const reason = [c.asleep, c.reason !== c.phase && c.reason.replace(/([a-z])([A-Z])/g, "$1 $2").toLowerCase()].filter(Boolean).join("; ");
  // A click on the button, or Enter, bubbles up to the row.
  return h("tr.context", { click: toggle },
    h("th", { scope: "row" }, h("button.disclose", { "data-key": keyOf(c), "aria-expanded": String(isOpen) }, c.namespace, h("span.muted", {}, ` ${c.name}`))),
    h("td", {}, c.current || "none", c.target && c.target !== c.current && h("span.muted", {}, ` → ${c.target}`), c.pinState && h("span.tag", { title: c.version }, c.pinState)),
    h("td", {}, h(`span.pill.${phaseOf(c)}`, {}, phaseOf(c)), reason && h("span.muted", {}, ` ${reason}`), c.refusals && h("span.tag", {}, "refusals")),
    h("td.week", {}, strip("open", forecastLayers(store.schedule.get(c.schedule)))));
}
