// How the page talks to kubectl stagger ui.

import { midnights } from "./time.js";

/** The server sends something every two seconds. */
const silenceMilliseconds = 10000;
const noAnswer = "kubectl stagger ui does not answer. Is it still running?";

/** The midnights of the week that the server's schedules cover. */
export let week = midnights();

// The token leaves the address, so that it is in no screenshot or bookmark, and survives a reload.
function token() {
  if (location.hash.length > 1) {
    sessionStorage.setItem("token", location.hash.slice(1));
    history.replaceState(null, "", location.pathname);
  }
  return sessionStorage.getItem("token") ?? "none";
}

/** @param {string} path */
const address = (path) => new URL(`api/${path}?${new URLSearchParams({ start: week[0].toISOString(), end: week[7].toISOString() })}`, location.href);

/** @param {string} path @param {RequestInit} init */
async function request(path, init) {
  const response = await fetch(address(path), { ...init, headers: { Authorization: `Bearer ${token()}` } }).catch(() => {
    throw new Error(noAnswer);
  });
  if (!response.ok && response.status !== 409) throw new Error((await response.text()).trim());
  return response;
}

/** @param {string} action @param {object} body @param {AbortSignal} [signal] @returns {Promise<Answer>} */
export async function post(action, body, signal) {
  const response = await request(action, { method: "POST", body: JSON.stringify(body), signal });
  return { ...(await response.json()), changed: response.status === 409 };
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Takes updates until the day changes, and rejects if the connection ends or falls silent.
 * @param {(update: Update, first: boolean) => void} take
 */
export async function listen(take) {
  week = midnights();
  const socket = new WebSocket(address("stream").href.replace("http", "ws"), token());
  let watchdog = 0;
  try {
    await new Promise((resolve, reject) => {
      let first = true;
      const expectMore = () => {
        clearTimeout(watchdog);
        watchdog = setTimeout(() => reject(new Error(noAnswer)), silenceMilliseconds);
      };
      expectMore();
      // A WebSocket does not tell why it was refused, but an ordinary request does.
      socket.onclose = () => request("ping", { signal: AbortSignal.timeout(silenceMilliseconds) })
        .then(() => reject(new Error("The connection to kubectl stagger ui has ended.")), reject);
      socket.onmessage = ({ data }) => {
        expectMore();
        take(JSON.parse(data), first);
        first = false;
        if (midnights()[0].getTime() !== week[0].getTime()) resolve(undefined);
      };
    });
  } finally {
    clearTimeout(watchdog);
    socket.onclose = null;
    socket.close();
  }
}
