// The table of Contexts, each with its week, and the details of the one that is open.

import { nameOf, pause, pin, resume, retry, unpin } from "./dialogs.js";
import { button, byId, h, show } from "./dom.js";
import { pausesOf } from "./pauses.js";
import { paged, pageSize } from "./pager.js";
import { redraw, store, week } from "./store.js";
import { localTimes } from "./time.js";
import { days, describe, laneStrip, strip } from "./timeline.js";
import { newWindow } from "./window-form.js";

const phases = ["Running", "Progressing", "Pending", "Stopping", "Paused", "Suspended", "Draining", "Stalled"];

export const filter = { text: "", phase: "", version: "", page: 0 };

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

/** @param {Partial<typeof filter>} change */
export function setFilter(change) {
  Object.assign(filter, { page: 0 }, change);
  redraw();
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
  const words = filter.text.toLowerCase().split(/[\s/]+/);
  const found = all.filter((c) =>
    (!filter.version || filter.version === `${c.name} ${c.current}`) &&
    words.every((word) => `${c.namespace} ${c.name} ${c.current} ${c.wave}`.toLowerCase().includes(word)));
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
  const reason = c.reason !== c.phase && c.reason.replace(/([a-z])([A-Z])/g, "$1 $2").toLowerCase();
  // A click on the button, or Enter, bubbles up to the row.
  return h("tr.context", { click: toggle },
    h("th", { scope: "row" }, h("button.disclose", { "data-key": keyOf(c), "aria-expanded": String(isOpen) }, c.namespace, h("span.muted", {}, ` ${c.name}`))),
    h("td", {}, c.current || "none", c.target && c.target !== c.current && h("span.muted", {}, ` → ${c.target}`), c.pin && h("span.tag", { title: `spec.version: ${c.pin}` }, "pinned")),
    h("td", {}, h(`span.pill.${phaseOf(c)}`, {}, phaseOf(c)), reason && h("span.muted", {}, ` ${reason}`)),
    h("td", {}, weekOf(c)));
}

/** @param {ContextEntry} c */
function weekOf(c) {
  const schedule = store.schedule.get(c.schedule);
  const pauses = pausesOf(c).filter((pause) => !pause.ignored);
  const start = new Date(new Date().setSeconds(0, 0)).toISOString();
  const held = (/** @type {boolean} */ suspends) => pauses.filter((pause) => pause.suspends === suspends).map((pause) => ({ start, end: pause.until ?? week[7].toISOString() }));
  return strip("open", [
    { style: "frozen", meaning: "No upgrades", spans: schedule?.frozen },
    { style: "suspended", meaning: "Suspended", spans: held(true) },
    { style: "deny", meaning: "Closed", spans: schedule?.stopped },
    { style: "paused", meaning: "Paused", spans: held(false) },
  ]);
}

/** @param {ContextEntry} c */
function details(c) {
  const target = { kind: "Context", namespace: c.namespace, name: c.name };
  const name = nameOf(target);
  /** @param {string} term @param {Child[] | undefined} texts */
  const facts = (term, texts) => !!texts?.length && [h("dt", {}, term), texts.map((text) => h("dd", {}, typeof text === "string" ? localTimes(text) : text))];
  const resumable = pausesOf(c).some((pause) => pause.kind === "Context" && pause.resumable);
  return [
    store.schedule.get(c.schedule)?.lanes?.map(laneRow),
    h("tr.details", {}, h("td", { colspan: "4" }, h("div", {},
      h("dl", {},
        facts("It is", [c.state]), facts("Why", c.why), facts("Version", [c.version]), facts("Wave", c.wave ? [c.wave] : []),
        facts("Next", c.next ? [c.next] : []), facts("Note", c.notes),
        facts("Run", c.actions?.map((action) => [h("code", {}, action.command), h("span.muted", {}, ` ${action.effect}`)]))),
      h("div.buttons", {},
        resumable ? button("Resume", name, () => resume(target)) : button("Pause", name, () => pause(target)),
        button("Pin", name, () => pin(target, c.pin || c.current)),
        c.pin && button("Unpin", name, () => unpin(target)),
        ["RolledBack", "ProgressDeadlineExceeded"].includes(c.reason) && button("Retry", name, () => retry(target)),
        button("New window", `in ${c.namespace}`, () => newWindow(c.namespace)))))),
  ];
}

/** @param {Lane} lane */
function laneRow(lane) {
  const { kind, name } = lane.origin;
  return h("tr.lane", {},
    h("td", { colspan: "3" },
      h("div", {},
        h("strong", {}, kind === "Context" ? "spec.windows" : name), h("span.muted", {}, kind === "Context" ? " of the Context" : ` ${kind}`),
        lane.imposed && h("span.tag", {}, "imposed"), lane.active && h("span.tag.active", {}, "active"), h("span.description", {}, lane.description)),
      h("div.muted", {}, describe(lane, lane.objects)),
      lane.error && h("div.error", {}, lane.error)),
    h("td", {}, laneStrip(lane)));
}
