// The form for a new window, with a preview from the operator's own evaluation.

import { ask, field } from "./dialogs.js";
import { byId, h, show } from "./dom.js";
import { messageOf, post, viewer } from "./store.js";
import { localTimes, moment, zone } from "./time.js";
import { days, laneStrip } from "./timeline.js";

/** @param {HTMLFormElement} form */
function read(form) {
  // A disabled field gives nothing.
  const data = new FormData(form);
  const text = (/** @type {string} */ name) => String(data.get(name) ?? "").trim() || undefined;
  const list = (/** @type {string} */ name) => text(name)?.split(/[\s,]+/).filter(Boolean);
  const instant = (/** @type {string} */ name) => text(name) && new Date(text(name) ?? "").toISOString().replace(".000", "");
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
    const { occurrences, spans, warnings } = await post("preview-window", body);
    return [
      days(),
      laneStrip({ ...body.spec.windows[0], spans }),
      h("h3", {}, occurrences ? `Coming occurrences, in ${zone}` : "No occurrence is in sight"),
      h("ol", {}, occurrences?.map(({ start, end }) => h("li", {}, h("span", {}, start ? moment(start) : "Active now"), "→ ", end ? moment(end) : "no end"))),
      warnings?.map((warning) => h("p.warning", {}, localTimes(warning))),
    ];
  } catch (error) {
    return h("p.error", {}, messageOf(error));
  }
}

/** @param {string} namespace */
export function newWindow(namespace) {
  show("zones", Intl.supportedValuesOf("timeZone").map((name) => h("option", {}, name)));
  byId("cluster-scope").toggleAttribute("disabled", !viewer()?.seesClusterWindows);
  const form = ask("window", "New window", (filled) => ["add-window", read(filled), `Created window ${field(filled, "name").value}`]);
  field(form, "namespace").value = namespace;
  field(form, "timeZone").value = zone;
  let latest = 0;
  const refresh = async () => {
    showRelevantFields(form);
    const mine = ++latest;
    const preview = await previewOf(form);
    if (mine === latest) show("preview", preview);
  };
  form.oninput = refresh;
  refresh();
}
