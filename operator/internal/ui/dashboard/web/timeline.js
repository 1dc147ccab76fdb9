// Draws stretches of time across the week.

import { week } from "./connection.js";
import { h } from "./dom.js";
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
  const hours = () => h("small", { "aria-hidden": "true" }, ["6", "12", "18"].map((hour) => h("span", {}, hour)));
  return h("div.days", {}, week.slice(0, 7).map((day, i) => h(i ? "span" : "span.today", {}, dayFormat.format(day), hours())));
}

/** @typedef {{style: string, meaning: string, spans?: Span[]}} Layer */

/** Later ones cover earlier ones. @param {ScheduleEntry | undefined} schedule @returns {Layer[]} */
export const forecastLayers = (schedule) => [
  { style: "frozen", meaning: "No upgrades", spans: schedule?.frozen },
  { style: "suspended", meaning: "Suspended", spans: schedule?.suspended },
  { style: "unknown", meaning: "Not known", spans: schedule?.unknown },
  { style: "stopped", meaning: "Stays stopped", spans: schedule?.staysStopped },
  { style: "deny", meaning: "Closed", spans: schedule?.stopped },
  { style: "paused", meaning: "Paused", spans: schedule?.paused },
];

/** @param {string} meaning @param {Span} span */
function words(meaning, span) {
  const from = Date.parse(span.start) > week[0].getTime() ? ` from ${moment(span.start)}` : "";
  const until = Date.parse(span.end) < week[7].getTime() ? ` until ${moment(span.end)}` : "";
  return `${span.unknown ? "Not known" : meaning}${span.intermittent ? " on and off" : ""}${from}${until || (from ? " on" : " all week")}`;
}

/** Words the first spans that have not ended, for whoever has no mouse to point with. @param {Layer[]} layers @param {number} count */
export function coming(layers, count = 4) {
  const all = layers.flatMap(({ meaning, spans }) => (spans ?? []).map((span) => ({ meaning, span }))).filter(({ span }) => Date.parse(span.end) > Date.now());
  const texts = all.sort((a, b) => Date.parse(a.span.start) - Date.parse(b.span.start)).slice(0, count).map(({ meaning, span }) => words(meaning, span));
  return all.length > count ? texts.with(-1, `${texts.at(-1)}, and ${all.length - count} more`) : texts;
}

/** @param {string} ground "open" or "blank" @param {Layer[]} layers */
export function strip(ground, layers) {
  const marks = layers.map(({ style, meaning, spans }) =>
    (spans ?? []).map((span) => {
      const [left, right] = [percent(Date.parse(span.start)), percent(Date.parse(span.end))];
      const look = span.unknown ? "unknown" : span.intermittent ? `${style}.intermittent` : style;
      return h(`i.${look}`, { title: words(meaning, span), style: `left:${left.toFixed(3)}%;width:${(right - left).toFixed(3)}%` });
    }),
  );
  const summary = marks.toReversed().flatMap((layer) => layer.slice(0, 3)).map((mark) => mark.title).join("; ") || (ground === "open" ? "Open all week" : "Not active this week");
  return h(`div.strip.${ground}`, { role: "img", "aria-label": summary }, marks, h("b", { style: `width:${percent(Date.now()).toFixed(1)}%` }));
}

/** @param {WindowSpec & {spans?: Span[]}} lane @returns {Layer} */
export function laneLayer(lane) {
  const denies = lane.kind.toLowerCase() === "deny";
  return { style: !denies ? "allow" : lane.blocks === "Upgrades" ? "frozen" : "deny", meaning: denies ? "Denies" : "Allows", spans: lane.spans };
}

/** @param {WindowSpec & {spans?: Span[]}} lane */
export const laneStrip = (lane) => strip("blank", [laneLayer(lane)]);

/** @param {WindowSpec} lane @param {ObjectSelector[] | undefined} objects */
export function describe(lane, objects) {
  const verb = lane.kind.toLowerCase() === "deny" ? "Denies" : "Allows";
  const selected = objects?.map((o) => `${o.kind}/${o.names?.join(",") ?? "*"}${o.selector ? " by label" : ""}`).join(", ");
  const when = lane.schedule
    ? [h("code", {}, lane.schedule), ` for ${lane.duration}, ${lane.timeZone || "UTC"}`]
    : [lane.start && `from ${moment(lane.start)} `, lane.end ? `until ${moment(lane.end)}` : "with no end"];
  return [`${verb} ${selected ?? (lane.blocks ?? "Running").toLowerCase()} `, when, lane.manualSync && ", manual sync"];
}
