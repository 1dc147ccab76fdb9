// The recent stops, swaps and rollbacks of the Context whose row is open.

import { messageOf, post } from "./connection.js";
import { h } from "./dom.js";
import { redraw } from "./store.js";
import { localTimes, moment } from "./time.js";

/** The operator's Events may arrive a little after its status. */
const lateMilliseconds = 2000;

/** @type {ContextEntry | undefined} */
let askedFor;
/** @type {{events?: HistoryEvent[], error?: string}} */
let known = {};
let latest = 0;
let again = 0;

/** @param {ContextEntry} c */
async function load(c) {
  const mine = ++latest;
  const result = await post("history", { namespace: c.namespace, name: c.name }).then(({ history }) => ({ events: history ?? [] }), (cause) => ({ error: messageOf(cause) }));
  if (mine !== latest) return;
  known = result;
  redraw();
}

/** Gives what is known, the latest first, and asks anew if the Context has changed. @param {ContextEntry} c @returns {Child[]} */
export function historyOf(c) {
  if (c !== askedFor) {
    if (c.namespace !== askedFor?.namespace || c.name !== askedFor.name) known = {};
    askedFor = c;
    load(c);
    clearTimeout(again);
    again = setTimeout(() => load(c), lateMilliseconds);
  }
  if (!known.events?.length) return [h("span.muted", {}, known.error ?? (known.events ? "The cluster has kept no Event of it." : "Reading…"))];
  return known.events.toReversed().map(({ at, message, warning }) => [h("span.muted", {}, `${moment(at)} `), h(warning ? "span.error" : "span", {}, localTimes(message))]);
}
