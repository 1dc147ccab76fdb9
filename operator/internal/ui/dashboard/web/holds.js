// Who paused or suspended what, why, and until when.

import { nameOf, resume } from "./dialogs.js";
import { button, h, show } from "./dom.js";
import { store } from "./store.js";
import { moment } from "./time.js";

const maxShown = 50;
const widestFirst = ["ControllerClass", "Namespace", "Context"];

/** @param {ContextEntry} c */
export function holdsOf(c) {
  return [...store.hold.values()].filter((hold) =>
    hold.kind === "Namespace" ? hold.name === c.namespace : hold.name === c.name && (hold.kind === "ControllerClass" || hold.namespace === c.namespace));
}

/** @param {HoldEntry} hold */
export function signature(hold) {
  return [hold.inSpec ? "by spec.paused in its manifest" : hold.by && `by ${hold.by}`, hold.until ? `until ${moment(hold.until)}` : "no end set"].filter(Boolean).join(" · ");
}

export function drawHolds() {
  const holds = [...store.hold.values()].sort((a, b) =>
    widestFirst.indexOf(a.kind) - widestFirst.indexOf(b.kind) || a.namespace.localeCompare(b.namespace) || a.name.localeCompare(b.name));
  show("holds",
    holds.slice(0, maxShown).map((hold) => h("li", {},
      h("div", {},
        h("div.heading", {}, h("strong", {}, nameOf(hold)), hold.suspends ? h("span.pill.Suspended", {}, "Suspended") : h("span.pill.Paused", {}, "Paused")),
        hold.reason && h("p", {}, hold.reason),
        h("p.muted", {}, signature(hold)),
        hold.ignored && h("p.warning", {}, hold.ignored)),
      hold.resumable && button("Resume", nameOf(hold), () => resume(hold), "end"))),
    holds.length > maxShown && h("li.muted", {}, `And ${holds.length - maxShown} more; filter the namespaces by state to see them.`),
    !holds.length && h("li.empty", {}, "Nothing is paused or suspended."));
}
