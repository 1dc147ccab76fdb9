// Draws stretches of time across the week.

import { h } from "./dom.js";
import { week } from "./store.js";
import { moment } from "./time.js";

const dayFormat = new Intl.DateTimeFormat(undefined, { weekday: "short", day: "numeric" });

/** Each day gets a seventh of the width, however long it is. @param {number} time */
function percent(time) {
  const next = week.findIndex((midnight) => midnight.getTime() > time);
  if (next <= 0) return next === 0 ? 0 : 100;
  const [start, end] = [week[next - 1].getTime(), week[next].getTime()];
  return ((next - 1 + (time - start) / (end - start)) / 7) * 100;
}

export function days() {
  return h("div.days", {}, week.slice(0, 7).map((day, i) => h(i ? "span" : "span.today", {}, dayFormat.format(day))));
}

/** @typedef {{style: string, meaning: string, spans?: Span[]}} Layer */

/** @param {string} ground "open" or "blank" @param {Layer[]} layers Later ones cover earlier ones. */
export function strip(ground, layers) {
  const marks = layers.map(({ style, meaning, spans }) =>
    (spans ?? []).map((span) => {
      const [left, right] = [percent(Date.parse(span.start)), percent(Date.parse(span.end))];
      const from = left > 0 ? ` from ${moment(span.start)}` : "";
      const until = right < 100 ? ` until ${moment(span.end)}` : "";
      const title = `${span.unknown ? "Too many changes to draw" : meaning}${from}${until}`;
      return h(`i.${span.unknown ? "unknown" : style}`, { title, style: `left:${left.toFixed(3)}%;width:${(right - left).toFixed(3)}%` });
    }),
  );
  const summary = marks.toReversed().flatMap((layer) => layer.slice(0, 3)).map((mark) => mark.title).join("; ") || (ground === "open" ? "Open all week" : "Not active this week");
  return h(`div.strip.${ground}`, { role: "img", "aria-label": summary }, marks, h("b", { style: `width:${percent(Date.now()).toFixed(1)}%` }));
}

/** @param {WindowSpec & {spans?: Span[]}} lane */
export function laneStrip(lane) {
  const denies = lane.kind.toLowerCase() === "deny";
  const style = !denies ? "allow" : lane.blocks === "Upgrades" ? "frozen" : "deny";
  return strip("blank", [{ style, meaning: denies ? "Denies" : "Allows", spans: lane.spans }]);
}

/** @param {WindowSpec} lane @param {ObjectSelector[] | undefined} objects */
export function describe(lane, objects) {
  const verb = lane.kind.toLowerCase() === "deny" ? "Denies" : "Allows";
  const selected = objects?.map((o) => `${o.kind}/${o.names?.join(",") ?? "*"}${o.selector ? " by label" : ""}`).join(", ");
  const when = lane.schedule
    ? [h("code", {}, lane.schedule), ` for ${lane.duration}, ${lane.timeZone || "UTC"}`]
    : [lane.start && `from ${moment(lane.start)} `, lane.end ? `until ${moment(lane.end)}` : "with no end"];
  return [`${verb} ${selected ?? (lane.blocks ?? "Running").toLowerCase()} `, when, lane.manualSync && ", manual sync"];
}
