// Asks before a change, makes it, and says how it went.

import { byId, h, show } from "./dom.js";
import { messageOf, post, store } from "./store.js";
import { localTimes } from "./time.js";

/** @param {Target} target */
export function nameOf({ kind, namespace, name }) {
  if (namespace) return `${name} in ${namespace}`;
  return kind === "Namespace" ? `namespace ${name}` : kind === "ControllerClass" ? `class ${name}` : name;
}

/** The server refuses fields that it does not know. @param {Target} target */
const only = ({ kind, namespace, name }) => ({ kind, namespace, name });

let toastTimer = 0;

/** @param {string} text @param {string[]} warnings They stay for longer. */
function toast(text, warnings = []) {
  show("toast", h("strong", {}, text), warnings.map((warning) => h("span", {}, localTimes(warning))));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show("toast"), warnings.length ? 20000 : 5000);
}

/** @param {HTMLFormElement} form @param {string} name */
export const field = (form, name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));

/**
 * Opens a dialog, which stays open with the cause if the change is refused.
 * @param {string} name @param {string} title
 * @param {(form: HTMLFormElement) => [action: string, body: object, done: string]} change
 */
export function ask(name, title, change) {
  const dialog = /** @type {HTMLDialogElement} */ (byId(`${name}-dialog`));
  const form = /** @type {HTMLFormElement} */ (dialog.firstElementChild);
  const error = /** @type {HTMLElement} */ (form.querySelector("[role=alert]"));
  /** @type {HTMLElement} */ (form.querySelector("[data-cancel]")).onclick = () => dialog.close();
  form.reset();
  error.textContent = "";
  show(`${name}-title`, title);
  let busy = false;
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    try {
      const [action, body, done] = change(form);
      const { warnings } = await post(action, body);
      dialog.close();
      toast(done, warnings);
    } catch (cause) {
      error.textContent = messageOf(cause);
    }
    busy = false;
  };
  dialog.showModal();
  return form;
}

/**
 * @param {string} verb @param {string} what @param {string} effect
 * @param {[action: string, body: object, done: string]} change
 */
function confirm(verb, what, effect, change) {
  show("confirm", verb);
  show("confirm-effect", effect);
  ask("confirm", `${verb} ${what}?`, () => change);
}

/** @param {Target} target */
export function pause(target) {
  ask("pause", `Pause ${nameOf(target)}`, (form) => {
    const suspends = field(form, "suspend").checked;
    const body = { ...only(target), reason: field(form, "reason").value.trim(), for: field(form, "for").value.trim() };
    return [suspends ? "suspend" : "pause", body, `Asked to ${suspends ? "suspend" : "pause"} ${nameOf(target)}`];
  });
}

/** @param {Target} target */
export function resume(target) {
  confirm("Resume", nameOf(target), "This ends both its pause and its suspension.", ["resume", only(target), `Resumed ${nameOf(target)}`]);
}

/** @param {Target} target @param {string} version */
export function pin(target, version) {
  const ofClass = [...store.context.values()].filter((c) => c.name === target.name);
  const known = ofClass.find((c) => c.namespace === target.namespace)?.available ?? ofClass.flatMap((c) => [c.current, c.target]);
  show("versions", [...new Set(known)].filter(Boolean).map((each) => h("option", {}, each)));
  const form = ask("pin", `Pin ${nameOf(target)}`, (filled) => {
    const asked = field(filled, "version").value.trim();
    return ["pin", { ...only(target), version: asked }, `Pinned ${nameOf(target)} to ${asked}`];
  });
  field(form, "version").value = version;
  field(form, "version").select();
}

/** @param {Target} target */
export function unpin(target) {
  confirm("Unpin", nameOf(target), "It follows its channel again, which may upgrade it.", ["unpin", only(target), `Unpinned ${nameOf(target)}`]);
}

/** @param {Target} target @param {string} [version] which of a class's rollouts to try again */
export function retry(target, version) {
  const effect = version ? `${version} is tried again.` : "What failed is tried again.";
  confirm("Retry", nameOf(target), effect, ["retry", { ...only(target), version }, `Asked ${nameOf(target)} to retry`]);
}

/** @param {string} name @param {string} version @param {Wave} wave */
export function approve(name, version, wave) {
  const what = `${version} for wave ${wave.name}`;
  confirm("Approve", what, `Namespaces of class ${name} in that wave: ${wave.total}.`, ["approve", { name, version, wave: wave.name }, `Approved ${what}`]);
}

/** @param {WindowEntry} entry */
export function deleteWindow(entry) {
  const effect = `Contexts that it reaches: ${entry.contexts}.${entry.active ? " It is active now." : ""}`;
  confirm("Delete", `window ${nameOf(entry)}`, effect, ["delete-window", only(entry), `Deleted window ${nameOf(entry)}`]);
}
