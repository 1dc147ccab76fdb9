// The open row of a Context: its windows, why it is as it is, and what can be done.

import { nameOf, pause, pin, retry, unpin, wake } from "./dialogs.js";
import { button, h } from "./dom.js";
import { historyOf } from "./history.js";
import { showLogs } from "./logs.js";
import { pauseItem, pausesOf } from "./pauses.js";
import { store } from "./store.js";
import { localTimes } from "./time.js";
import { coming, describe, forecastLayers, laneStrip } from "./timeline.js";
import { newWindow } from "./window-form.js";

const healthOfCheck = new Map([["Passing", "good"], ["Waiting", "pending"], ["Inconclusive", "flawed"]]);

/** @param {string} term @param {Child[] | undefined} texts */
export const facts = (term, texts) => !!texts?.length && [h("dt", {}, term), texts.map((text) => h("dd", {}, typeof text === "string" ? localTimes(text) : text))];

/** @param {CheckResult} check @param {string} label */
export const checkPill = (check, label) => h(`span.pill.${healthOfCheck.get(check.state) ?? "bad"}`, {}, label);

/** @param {ContextEntry} c */
export function details(c) {
  const schedule = store.schedule.get(c.schedule);
  const pauses = pausesOf(c);
  return [
    schedule?.lanes?.map(laneRow),
    h("tr.details", {}, h("td", { colspan: "4" },
      pauses.length > 0 && h("ul.pauses", {}, pauses.map((each) => pauseItem(each, ", from this row"))),
      h("div.explanation", {},
        h("dl", {},
          facts("It is", [c.state]), facts("Why", c.why), facts("Version", [c.version]), facts("Wave", c.wave ? [c.wave] : []),
          facts("Checks", c.results?.map((check) => [checkPill(check, check.state), h("strong", {}, ` ${check.name} `), localTimes(check.message)])),
          facts("Refused", c.refusals), facts("Sleep", c.sleep), facts("Next", c.next ? [c.next] : []), facts("This week", coming(forecastLayers(schedule))), facts("Note", c.notes),
          facts("Run", c.actions?.map((action) => [h("code", {}, action.command), h("span.muted", {}, ` ${action.effect}`)])),
          facts("Recent", historyOf(c))),
        h("div.buttons", {}, buttons(c))))),
  ];
}

/** @param {ContextEntry} c */
function buttons(c) {
  const target = { kind: "Context", namespace: c.namespace, name: c.name };
  const name = nameOf(target);
  const { halted } = c;
  return [
    // Only the class can retry what is halted, and a tenant sees no class.
    halted
      ? store.class.has(c.name) && button(`Retry ${halted} for the class`, `of ${name}`, () => retry({ kind: "ControllerClass", namespace: "", name: c.name }, halted))
      : c.failed && button("Retry", name, () => retry(target, c.target || c.current)),
    c.maySleep && button("Wake", name, () => wake(target)),
    button("Pause", name, () => pause(target)),
    button("Pin", name, () => pin(target, c)),
    c.pin && button("Unpin", name, () => unpin(target)),
    button("Logs", `of ${name}`, () => showLogs(target)),
    button("New window", `for ${name}`, () => newWindow(c.namespace, c.name)),
  ];
}

/** @param {Lane} lane */
function laneRow(lane) {
  const { kind, name } = lane.origin;
  return h("tr.lane", {},
    h("td", { colspan: "3" },
      h("div", {},
        h("strong", {}, kind === "Context" ? "spec.windows" : name), h("span.muted", {}, kind === "Context" ? " of the Context" : ` ${kind}`),
        lane.imposed && h("span.tag", {}, "imposed"), lane.clusterUnknown && h("span.tag", {}, "cluster name missing"),
        lane.active && h("span.tag.active", {}, "active"), h("span.description", {}, lane.description)),
      h("div.muted", {}, describe(lane, lane.objects)),
      lane.error && h("div.error", {}, lane.error)),
    h("td.week", {}, laneStrip(lane)));
}
