// Who paused or suspended what, why, and until when.

import { nameOf, resume } from "./dialogs.js";
import { button, h, show } from "./dom.js";
import { store } from "./store.js";
import { moment } from "./time.js";

const maxShown = 50;
const widestFirst = ["ControllerClass", "Namespace", "Context"];

/** @param {ContextEntry} c */
export function pausesOf(c) {
  return [...store.pause.values()].filter((pause) =>
    pause.kind === "Namespace" ? pause.name === c.namespace : pause.name === c.name && (pause.kind === "ControllerClass" || pause.namespace === c.namespace));
}

/** @param {PauseEntry} pause */
export function signature(pause) {
  return [pause.inSpec ? "by spec.paused in its manifest" : pause.by && `by ${pause.by}`, pause.until ? `until ${moment(pause.until)}` : "no end set"].filter(Boolean).join(" · ");
}

export function drawPauses() {
  const pauses = [...store.pause.values()].sort((a, b) =>
    widestFirst.indexOf(a.kind) - widestFirst.indexOf(b.kind) || a.namespace.localeCompare(b.namespace) || a.name.localeCompare(b.name));
  show("pauses",
    pauses.slice(0, maxShown).map((pause) => h("li", {},
      h("div", {},
        h("div.heading", {}, h("strong", {}, nameOf(pause)), pause.suspends ? h("span.pill.Suspended", {}, "Suspended") : h("span.pill.Paused", {}, "Paused")),
        pause.reason && h("p", {}, pause.reason),
        h("p.muted", {}, signature(pause)),
        pause.ignored && h("p.warning", {}, pause.ignored)),
      pause.resumable && button("Resume", nameOf(pause), () => resume(pause), "end"))),
    pauses.length > maxShown && h("li.muted", {}, `And ${pauses.length - maxShown} more; filter the namespaces by state to see them.`),
    !pauses.length && h("li.empty", {}, "Nothing is paused or suspended."));
}
