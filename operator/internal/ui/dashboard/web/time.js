// Times in the viewer's zone.

export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

const momentFormat = new Intl.DateTimeFormat(undefined, { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });
const distantFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const halfYear = 182 * 24 * 3600 * 1000;

/** @param {string} time */
export function moment(time) {
  const date = new Date(time.toUpperCase());
  if (isNaN(date.getTime())) return time;
  return (Math.abs(date.getTime() - Date.now()) < halfYear ? momentFormat : distantFormat).format(date);
}

/** Rewrites the UTC times in one of the operator's messages. @param {string} text */
export function localTimes(text) {
  return text.replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ/g, moment);
}

/** The eight midnights around the seven days from today. Not every day has 24 hours. */
export function midnights() {
  const now = new Date();
  return Array.from({ length: 8 }, (_, i) => new Date(now.getFullYear(), now.getMonth(), now.getDate() + i));
}
