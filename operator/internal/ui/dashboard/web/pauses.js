// Who paused or suspended what, why, and until when.

import { nameOf, resume } from "./dialogs.js";
import { button, h, show } from "./dom.js";
import { filter, matching } from "./filter.js";
import { paged } from "./pager.js";
import { store } from "./store.js";
import { moment } from "./time.js";

const position = { page: 0 };
const pausesOnAPage = 10;
const widestFirst = ["ControllerClass", "Namespace", "Context"];

/** The pauses and suspensions of a Context's class, its namespace and itself. view.go makes the keys. @param {ContextEntry} c */
export function pausesOf(c) {
  return [`ControllerClass//${c.name}`, `Namespace//${c.namespace}`, `Context/${c.namespace}/${c.name}`]
    .flatMap((on) => ["false/true", "false/false", "true/false"].flatMap((sort) => store.hold.get(`${on}/${sort}`) ?? []));
}

/** @param {PauseEntry} pause */
const stateOf = (pause) => (pause.ignored ? "Ignored" : pause.suspends ? "Suspended" : "Paused");

/** What the filter finds a pause by. @param {PauseEntry} pause */
export const textsOfPause = (pause) => [nameOf(pause), stateOf(pause), pause.reason, pause.by, pause.inSpec ? "spec.paused" : ""];

/** @param {PauseEntry} pause @param {string} place Tells its button from the same one elsewhere. */
export function pauseItem(pause, place = "") {
  const signature = [pause.inSpec ? "by spec.paused in its manifest" : pause.by && `by ${pause.by}`, pause.until ? `until ${moment(pause.until)}` : "no end set"];
  return h("li", {},
    h("div", {},
      h("div.heading", {}, h("strong", {}, nameOf(pause)), h(`span.pill.${stateOf(pause)}`, {}, stateOf(pause))),
      pause.reason && h("p", {}, pause.reason),
      h("p.muted", {}, signature.filter(Boolean).join(" · ")),
      pause.ignored && h("p.warning", {}, pause.ignored)),
    pause.resumable && button("Resume", nameOf(pause) + (pause.suspends ? " from its suspension" : "") + place, () => resume(pause), "end"));
}

export function drawPauses() {
  const order = (/** @type {string} */ a, /** @type {string} */ b) => Number(a > b) - Number(a < b);
  // What a person has set comes before what a manifest says, of which there may be hundreds.
  const found = matching([...store.hold.values()], textsOfPause).sort((a, b) =>
    widestFirst.indexOf(a.kind) - widestFirst.indexOf(b.kind) || Number(a.inSpec) - Number(b.inSpec) || order(a.namespace, b.namespace) || order(a.name, b.name));
  const inSpec = found.filter((pause) => pause.inSpec).length;
  const total = found.length < store.hold.size ? `${found.length} of ${store.hold.size} match` : found.length > 0 && `${found.length} in all`;
  const { rows, controls } = paged(found, position, "pauses", pausesOnAPage);
  const ignored = found.filter((pause) => pause.ignored).length;
  show("pause-count", total, inSpec > 0 && `, ${inSpec} by spec.paused`, ignored > 0 && `, ${ignored} ignored`);
  const closed = [...store.context.values()].filter((c) => c.phase === "Stopped").length;
  const none = `Nothing is paused or suspended.${closed ? ` A window has stopped ${closed} ${closed === 1 ? "controller" : "controllers"}.` : ""}`;
  show("pauses", rows.map((pause) => pauseItem(pause)), !rows.length && h("li.empty", {}, filter.text && store.hold.size ? "None matches the filter." : none));
  show("pause-pages", controls && h("div.bar.foot", {}, controls));
}
