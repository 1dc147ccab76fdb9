// What the page knows of the cluster, and how it talks to the server.

import { midnights } from "./time.js";

export const store = {
  /** @type {Map<string, Viewer>} */ viewer: new Map(),
  /** @type {Map<string, ContextEntry>} */ context: new Map(),
  /** @type {Map<string, ClassEntry>} */ class: new Map(),
  /** @type {Map<string, PauseEntry>} */ pause: new Map(),
  /** @type {Map<string, WindowEntry>} */ window: new Map(),
  /** @type {Map<string, ScheduleEntry>} */ schedule: new Map(),
};

/** The midnights of the week that the store's schedules cover. */
export let week = midnights();

export const viewer = () => store.viewer.get("");

/** @type {() => void} */
let listener = () => {};

/** Draws the page again, after a change of the store or of a filter. */
export const redraw = () => listener();

// The token leaves the address, so that it is in no screenshot or bookmark, and survives a reload.
function token() {
  if (location.hash.length > 1) {
    sessionStorage.setItem("token", location.hash.slice(1));
    history.replaceState(null, "", location.pathname);
  }
  return sessionStorage.getItem("token");
}

/** @param {string} path @param {RequestInit} init */
async function request(path, init = {}) {
  const period = new URLSearchParams({ start: week[0].toISOString(), end: week[7].toISOString() });
  const response = await fetch(`api/${path}?${period}`, { ...init, headers: { Authorization: `Bearer ${token()}` } }).catch(() => {
    throw new Error("kubectl stagger ui does not answer. Is it still running?");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}

/** @param {string} action @param {object} body @returns {Promise<Answer>} */
export async function post(action, body) {
  return (await request(action, { method: "POST", body: JSON.stringify(body) })).json();
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @returns {AsyncGenerator<Update>} */
async function* updates() {
  const reader = (await request("stream")).body?.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let rest = ""; ; ) {
      const chunk = await reader?.read().catch(() => undefined);
      if (!chunk || chunk.done) throw new Error("The connection to kubectl stagger ui has ended.");
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) yield JSON.parse(line);
    }
  } finally {
    reader?.cancel().catch(() => {});
  }
}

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
 * @param {() => void} draw @param {(broken: string) => void} report Gets "" while all is well.
 */
export async function follow(draw, report) {
  const retryMilliseconds = 2000;
  listener = draw;
  for (;;) {
    try {
      week = midnights();
      let first = true;
      for await (const update of updates()) {
        if (first) for (const entries of Object.values(store)) entries.clear();
        first = false;
        apply(update);
        report(update.broken ? `The cluster cannot be watched: ${update.broken}` : "");
        draw();
        if (midnights()[0].getTime() !== week[0].getTime()) break;
      }
    } catch (error) {
      report(messageOf(error));
      await new Promise((resolve) => setTimeout(resolve, retryMilliseconds));
    }
  }
}
