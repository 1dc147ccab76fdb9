// What the page knows of the cluster.

import { listen, messageOf } from "./connection.js";

export const store = {
  /** @type {Map<string, Viewer>} */ viewer: new Map(),
  /** @type {Map<string, ContextEntry>} */ context: new Map(),
  /** @type {Map<string, ClassEntry>} */ class: new Map(),
  /** @type {Map<string, MembersEntry>} */ members: new Map(),
  /** @type {Map<string, PauseEntry>} */ hold: new Map(), // pauses and suspensions
  /** @type {Map<string, WindowEntry>} */ window: new Map(),
  /** @type {Map<string, ScheduleEntry>} */ schedule: new Map(),
};

export const viewer = () => store.viewer.get("");

/** @type {() => void} */
let listener = () => {};

/** Draws the page again, after a change of the store or of a filter. */
export const redraw = () => listener();

/** @param {Update} update */
function apply(update) {
  for (const [key, value] of Object.entries(update.entries)) {
    const sort = /** @type {keyof typeof store} */ (key.slice(0, key.indexOf("/")));
    /** @type {Map<string, unknown>} */
    const entries = store[sort];
    if (value === null) entries.delete(key.slice(sort.length + 1));
    else entries.set(key.slice(sort.length + 1), value);
  }
}

/**
 * Keeps the store current for as long as the page is open.
 * @param {() => void} draw @param {(broken: string, unanswered?: Notice) => void} report Gets "" while the connection is well.
 */
export async function follow(draw, report) {
  const retryMilliseconds = 2000;
  // The mark for the present moves on even if nothing changes.
  const minute = 60000;
  listener = draw;
  setInterval(draw, minute);
  for (;;) {
    try {
      await listen((update, first) => {
        if (first) for (const entries of Object.values(store)) entries.clear();
        apply(update);
        report(update.broken ? `The cluster cannot be watched: ${update.broken}` : "", update.unanswered);
        if (Object.keys(update.entries).length) draw();
      });
    } catch (error) {
      report(messageOf(error));
      await new Promise((resolve) => setTimeout(resolve, retryMilliseconds));
    }
  }
}
