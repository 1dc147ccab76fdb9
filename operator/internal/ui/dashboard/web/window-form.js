// The form for a new window, with a preview from the operator's own evaluation.

import { ask, field } from "./ask.js";
import { messageOf, post } from "./connection.js";
import { byId, h, show } from "./dom.js";
import { viewer } from "./store.js";
import { localTimes, moment, zone } from "./time.js";
import { days, laneStrip } from "./timeline.js";

/** @param {HTMLFormElement} form */
function read(form) {
  // A disabled field gives nothing.
  const data = new FormData(form);
  const text = (/** @type {string} */ name) => String(data.get(name) ?? "").trim() || undefined;
  const list = (/** @type {string} */ name) => text(name)?.split(/[\s,]+/).filter(Boolean);
  const instant = (/** @type {string} */ name) => {
    const typed = text(name);
    if (!typed) return undefined;
    const date = new Date(typed);
    if (!(date.getUTCFullYear() <= 9999)) throw new Error(`The ${name} is too far ahead: a year has four digits.`);
    return date.toISOString().replace(".000", "");
  };
  /** @type {WindowSpec} */
  const window = {
    kind: text("kind") ?? "", blocks: text("blocks"), description: text("description"), manualSync: data.has("manualSync"),
    schedule: text("schedule"), duration: text("duration"), timeZone: text("timeZone"), start: instant("start"), end: instant("end"),
  };
  const appliesTo = { contexts: list("contexts"), namespaces: list("namespaces") };
  return { kind: text("scope"), namespace: text("namespace"), name: text("name"), spec: { windows: [window], appliesTo } };
}

/** @param {HTMLFormElement} form */
function showRelevantFields(form) {
  const chosen = [field(form, "scope").value, field(form, "happens").value];
  for (const label of form.querySelectorAll("label")) {
    if (!label.dataset.when) continue;
    label.hidden = !chosen.includes(label.dataset.when);
    label.control?.toggleAttribute("disabled", label.hidden);
  }
}

/** @param {HTMLFormElement} form @returns {Promise<Child>} */
async function previewOf(form) {
  try {
    const body = read(form);
    const { occurrences, spans } = await post("preview-window", body);
    return [
      days(),
      laneStrip({ ...body.spec.windows[0], spans }),
      h("h3", {}, occurrences ? `Coming occurrences, in ${zone}` : "No occurrence is in sight"),
      h("ol", {}, occurrences?.map(({ start, end }) => h("li", {}, h("span", {}, start ? moment(start) : "Active now"), "→ ", end ? moment(end) : "no end"))),
    ];
  } catch (error) {
    return h("p.error", {}, localTimes(messageOf(error)));
  }
}

/** @param {HTMLFormElement} form @param {boolean} dryRun @returns {Change | undefined} */
function creation(form, dryRun) {
  showRelevantFields(form);
  const body = read(form);
  if (!dryRun) return ["add-window", body, `Created window ${body.name}`];
  // What it reaches shows before a name is typed.
  return body.kind === "ReconcileWindow" && !body.namespace ? undefined : ["add-window", { ...body, name: body.name ?? `preview-${Date.now()}` }, ""];
}

/** @param {string} namespace @param {string} contexts The one class that it is for, or "" for all. */
export function newWindow(namespace, contexts) {
  show("zones", Intl.supportedValuesOf("timeZone").map((name) => h("option", {}, name)));
  byId("cluster-scope").toggleAttribute("disabled", !viewer()?.seesClusterWindows);
  const { form, signal } = ask("window", "New window", "Create", creation, { namespace, contexts, timeZone: zone });
  let latest = 0;
  const refresh = async () => {
    showRelevantFields(form);
    const mine = ++latest;
    const preview = await previewOf(form);
    if (mine === latest && !signal.aborted) show("preview", preview);
  };
  form.addEventListener("input", refresh, { signal });
  refresh();
}
