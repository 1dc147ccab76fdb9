// The life of a dialog: it says what a change will do, makes it, and says how it went.

import { messageOf, post } from "./connection.js";
import { byId, h, rememberFocus, show } from "./dom.js";
import { localTimes } from "./time.js";

/** Typing that pauses for this long renews the preview. */
const typingMilliseconds = 200;

let toastTimer = 0;

/** @param {string} text @param {string[]} notes They stay for longer. */
function toast(text, notes = []) {
  show("toast", h("strong", {}, text), notes.map((note) => h("span", {}, localTimes(note))));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show("toast"), notes.length ? 20000 : 5000);
}

/** @param {HTMLFormElement} form @param {string} name */
export const field = (form, name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));

/** @param {ParentNode} parent @param {string} selector */
const part = (parent, selector) => /** @type {HTMLElement} */ (parent.querySelector(selector));

/**
 * Opens a dialog. Its signal aborts when it closes, so that no late answer reaches the next one.
 * @param {string} name @param {string} title
 */
export function openDialog(name, title) {
  const dialog = /** @type {HTMLDialogElement} */ (byId(`${name}-dialog`));
  const form = /** @type {HTMLFormElement} */ (dialog.firstElementChild);
  const lifetime = new AbortController();
  const restoreFocus = rememberFocus();
  const close = () => {
    lifetime.abort();
    dialog.close();
    restoreFocus();
  };
  dialog.oncancel = part(form, "[data-cancel]").onclick = close;
  form.reset();
  show(`${name}-title`, title);
  dialog.showModal();
  return { form, close, signal: lifetime.signal };
}

/**
 * Asks for a change. The server makes it only if it still does what the dialog has said, and otherwise
 * the dialog stays open with the cause. Fields with data-previewed renew what it says.
 * @param {string} name @param {string} title @param {string | ((form: HTMLFormElement) => string)} verb
 * @param {(form: HTMLFormElement, dryRun: boolean) => Change | undefined} change It may give nothing to preview.
 * @param {Record<string, string>} values What the fields hold at first.
 */
export function ask(name, title, verb, change, values = {}) {
  const { form, close, signal } = openDialog(name, title);
  for (const [key, value] of Object.entries(values)) field(form, key).value = value;
  const primary = part(form, ".primary");
  /** @type {HTMLElement | null} */
  const replace = form.querySelector("[data-replace]");
  /** @type {Preview} */
  let seen = {};
  let sending = false;
  let latest = 0;
  let typing = 0;
  /** Why the last preview failed, while that has not been shown. */
  let withheld = "";

  /** @param {Preview} preview @param {string} error @param {string} progress */
  const say = ({ effects, warnings, needsReplace }, error = "", progress = "") => {
    if (signal.aborted) return;
    if (replace) {
      replace.hidden = !needsReplace;
      // A tick counts only for the pause that was shown with it.
      if (String(warnings) !== String(seen.warnings)) field(form, "replace").checked = false;
    }
    seen = { effects, warnings, needsReplace };
    withheld = "";
    part(form, ".effects").replaceChildren(
      ...(effects ?? []).map((text) => h("p", {}, localTimes(text))), ...(warnings ?? []).map((text) => h("p.warning", {}, localTimes(text))));
    part(form, "[role=alert]").textContent = localTimes(error);
    part(form, "[role=status]").textContent = progress;
    form.ariaBusy = String(!!progress);
    primary.ariaDisabled = String(sending);
    primary.textContent = (typeof verb === "string" ? verb : verb(form)) + (warnings?.length ? " anyway" : "");
  };

  /** @param {boolean} quiet What is half typed is no error yet. */
  const preview = async (quiet) => {
    const mine = ++latest;
    const [action, body] = change(form, true) ?? [];
    if (!action) return say({});
    say(seen, "", "Checking…");
    try {
      const answer = await post(action, { ...body, dryRun: true }, signal);
      if (mine === latest) say(answer);
    } catch (cause) {
      if (mine !== latest) return;
      say({}, quiet ? "" : messageOf(cause));
      if (quiet) withheld = messageOf(cause);
    }
  };

  form.oninput = ({ target }) => {
    if (sending) return;
    part(form, "[role=alert]").textContent = "";
    if (!(target instanceof Element && target.hasAttribute("data-previewed"))) return;
    latest++;
    say(seen, "", "Checking…");
    clearTimeout(typing);
    typing = setTimeout(() => signal.aborted || preview(true), typingMilliseconds);
  };

  form.onsubmit = async (event) => {
    event.preventDefault();
    const [action, body, done] = change(form, false) ?? [];
    if (sending || !action) return;
    if (withheld) return say({}, withheld);
    clearTimeout(typing);
    latest++;
    sending = true;
    say(seen, "", "Working…");
    try {
      const answer = await post(action, { ...body, seen }, signal).finally(() => (sending = false));
      if (answer.changed) return say(answer, "Nothing was done, because this does not do what was shown before. Read it, and confirm again.");
      close();
      toast([done, answer.caveat].filter(Boolean).join(", "), [...(answer.caveat ? answer.warnings ?? [] : []), ...(answer.notes ?? [])].slice(0, 4));
    } catch (cause) {
      if (signal.aborted) toast("Cancelled", ["If the cluster had already taken the change, the page will show it."]);
      say(seen, messageOf(cause));
    }
  };

  preview(false);
  return { form, signal };
}
