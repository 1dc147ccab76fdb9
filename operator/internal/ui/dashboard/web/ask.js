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

/** @param {Preview} a @param {Preview} b */
const same = (a, b) => JSON.stringify([a.effects, a.warnings, a.of]) === JSON.stringify([b.effects, b.warnings, b.of]);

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
  /** Whether what the dialog says is the answer for what its fields hold now. */
  let current = false;
  /** A change can be cancelled while it is being checked, but not once it is being written. @type {"" | "checking" | "writing"} */
  let stage = "";
  let latest = 0;
  let typing = 0;

  /** @param {Preview} preview @param {string} error @param {string} progress */
  const say = ({ effects, warnings, needsReplace, of }, error = "", progress = "") => {
    if (signal.aborted) return;
    if (replace) {
      replace.hidden = !needsReplace;
      // A tick counts only for the pause that was shown with it.
      if (String(warnings) !== String(seen.warnings)) field(form, "replace").checked = false;
    }
    seen = { effects, warnings, needsReplace, of };
    part(form, ".effects").replaceChildren(
      ...(effects ?? []).map((text) => h("p", {}, localTimes(text))), ...(warnings ?? []).map((text) => h("p.warning", {}, localTimes(text))));
    part(form, "[role=alert]").textContent = localTimes(error);
    part(form, "[role=status]").textContent = progress;
    form.ariaBusy = String(!!progress);
    primary.ariaDisabled = String(!!stage);
    primary.textContent = (typeof verb === "string" ? verb : verb(form)) + (warnings?.length ? " anyway" : "");
  };

  /** @param {Change | undefined} asked @returns {Promise<Preview>} */
  const dryRun = async (asked) => (asked ? post(asked[0], { ...asked[1], dryRun: true }, signal) : {});

  /** @param {boolean} quiet What is half typed is no error yet. */
  const preview = async (quiet) => {
    const mine = ++latest;
    say(seen, "", "Checking…");
    try {
      const answer = await dryRun(change(form, true));
      if (mine !== latest) return;
      current = true;
      say(answer);
    } catch (cause) {
      if (mine === latest) say({}, quiet ? "" : messageOf(cause));
    }
  };

  form.oninput = ({ target }) => {
    part(form, "[role=alert]").textContent = "";
    if (!(target instanceof Element && target.hasAttribute("data-previewed"))) return;
    current = false;
    latest++;
    if (stage) return;
    say(seen, "", "Checking…");
    clearTimeout(typing);
    typing = setTimeout(() => signal.aborted || preview(true), typingMilliseconds);
  };

  /** Checks the change once more and makes it. It gives what the dialog is to say if it stays open. @returns {Promise<[Preview, string] | undefined>} */
  const submit = async () => {
    const [asked, real, wasCurrent] = [change(form, true), change(form, false), current];
    if (!real) return [{}, ""];
    const changed = "Nothing was done, because the cluster has changed since this was shown. Read it, and confirm again.";
    current = true;
    const fresh = await dryRun(asked).catch((cause) => {
      current = false;
      throw cause;
    });
    if (wasCurrent && !same(fresh, seen)) return [fresh, changed];
    // Somebody who confirms before the preview has come is stopped only by a warning.
    if (!wasCurrent && fresh.warnings?.length) return [fresh, "Nothing was done yet. Read the warning, and confirm again."];
    signal.throwIfAborted();
    stage = "writing";
    say(fresh, "", "Working…");
    const answer = await post(real[0], { ...real[1], seen: { effects: fresh.effects, warnings: fresh.warnings, of: fresh.of } });
    if (answer.changed) return [answer, changed];
    const notes = [...(answer.caveat ? answer.warnings ?? [] : []), ...(answer.notes ?? [])].slice(0, 4);
    toast([real[2], answer.caveat].filter(Boolean).join(", "), signal.aborted ? ["It was too late to cancel.", ...notes] : notes);
    return undefined;
  };

  form.onsubmit = async (event) => {
    event.preventDefault();
    if (stage) return;
    clearTimeout(typing);
    const mine = ++latest;
    stage = "checking";
    say(seen, "", "Working…");
    const outcome = await submit().catch((cause) => /** @type {[Preview, string]} */ ([current ? seen : {}, messageOf(cause)]));
    const wasWriting = /** @type {string} */ (stage) === "writing";
    stage = "";
    if (signal.aborted) {
      if (outcome && wasWriting) toast(title, [outcome[1]]);
    } else if (!outcome) close();
    // A field that was changed meanwhile has made the answer useless.
    else if (mine !== latest) preview(true);
    else say(...outcome);
  };

  signal.onabort = () => {
    if (stage === "checking") toast("Cancelled. Nothing was changed.");
    if (stage === "writing") toast("Too late to cancel", ["The change has been sent. Its result will show here."]);
  };

  preview(false);
  return { form, signal };
}
