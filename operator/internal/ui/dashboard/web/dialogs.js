// The changes that the page offers.

import { ask, field } from "./ask.js";
import { h, show } from "./dom.js";

const offeredVersions = 8;

/** @param {Target} target */
export function nameOf({ kind, namespace, name }) {
  if (namespace) return `${name} in ${namespace}`;
  return kind === "Namespace" ? `namespace ${name}` : kind === "ControllerClass" ? `class ${name}` : name;
}

/** The server refuses fields that it does not know. @param {Target} target */
export const only = ({ kind, namespace, name }) => ({ kind, namespace, name });

/** @param {HTMLFormElement} form @param {string} name */
const typed = (form, name) => field(form, name).value.trim();

/** @param {string} verb @param {string} what @param {Change} change */
function confirm(verb, what, change) {
  ask("confirm", `${verb} ${what}?`, verb, () => change);
}

/** @param {Target} target */
export function pause(target) {
  ask("pause", `Pause ${nameOf(target)}`, (form) => (field(form, "suspend").checked ? "Suspend" : "Pause"), (form, dryRun) => {
    const action = field(form, "suspend").checked ? "suspend" : "pause";
    // The preview asks what would be replaced, so that the dialog can offer the tick.
    const replace = dryRun || field(form, "replace").checked;
    return [action, { ...only(target), reason: typed(form, "reason"), for: dryRun ? "" : typed(form, "for"), replace }, `Asked to ${action} ${nameOf(target)}`];
  });
}

/** Ends this pause or suspension, and no other of the same object. @param {PauseEntry} entry */
export function resume(entry) {
  confirm("Resume", nameOf(entry), ["resume", { ...only(entry), suspends: entry.suspends }, `Asked to resume ${nameOf(entry)}`]);
}

/** @param {Target} target */
export function wake(target) {
  ask("wake", `Wake ${nameOf(target)}`, "Wake", (form) => ["wake", { ...only(target), for: typed(form, "for") }, `Asked ${nameOf(target)} to wake`]);
}

/** @param {Target} target @param {ContextEntry} c */
export function pin(target, c) {
  const { form } = ask("pin", `Pin ${nameOf(target)}`, "Pin", (filled) => {
    const version = typed(filled, "version");
    return version ? ["pin", { ...only(target), version }, `Pinned ${nameOf(target)} to ${version}`] : undefined;
  }, { version: c.pin || c.current });
  const input = field(form, "version");
  const choose = (/** @type {string} */ version) => () => {
    input.value = version;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  };
  show("versions", c.available?.map((version) => h("option", {}, version)));
  show("offered", c.available?.slice(0, offeredVersions).map((version) => h("button.chip", { type: "button", click: choose(version) }, version)));
  input.select();
}

/** @param {Target} target */
export function unpin(target) {
  confirm("Unpin", nameOf(target), ["unpin", only(target), `Unpinned ${nameOf(target)}`]);
}

/** @param {Target} target @param {string} version What has failed. */
export function retry(target, version) {
  const ofClass = target.kind === "ControllerClass";
  const what = `${version} for ${nameOf(target)}`;
  confirm("Retry", what, ["retry", { ...only(target), version: ofClass ? version : undefined }, `Asked to retry ${what}`]);
}

/** A retry of a release that a newer one has overtaken may do no more than this. @param {Target} target @param {string} version */
export function liftHalt(target, version) {
  const what = `${version} for ${nameOf(target)}`;
  confirm("Lift halt", `of ${what}`, ["retry", { ...only(target), version }, `Asked to lift the halt of ${what}`]);
}

/** @param {string} name @param {string} version @param {Wave} wave */
export function approve(name, version, wave) {
  const what = `${version} of ${name} for wave ${wave.name}`;
  confirm("Approve", what, ["approve", { name, version, wave: wave.name }, `Approved ${what}`]);
}

/** @param {WindowEntry} entry */
export function deleteWindow(entry) {
  confirm("Delete", `window ${nameOf(entry)}`, ["delete-window", only(entry), `Deleted window ${nameOf(entry)}`]);
}
