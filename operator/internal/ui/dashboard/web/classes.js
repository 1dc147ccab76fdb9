// A card for each class: its namespaces by version and state, and its rollouts.

import { filter, phaseOf, reveal, setFilter } from "./contexts.js";
import { approve, pause, retry } from "./dialogs.js";
import { button, h, show } from "./dom.js";
import { store } from "./store.js";
import { localTimes } from "./time.js";

const colours = 5;
const collator = new Intl.Collator("en", { numeric: true });

/** A release sorts after its prereleases. @param {string} version */
const sortable = (version) => (version.includes("-") ? version.replace("-", " ") : version && `${version} zzz`);

/** @param {ContextEntry[]} contexts */
export function drawClasses(contexts) {
  const members = Map.groupBy(contexts, (c) => c.name);
  const names = [...new Set([...store.class.keys(), ...members.keys()])].sort();
  show("classes", names.map((name) => card(name, members.get(name) ?? [])), !names.length && h("p.card.empty", {}, "There is no class and no Context yet."));
}

/** @param {string} name @param {ContextEntry[]} contexts */
function card(name, contexts) {
  const entry = store.class.get(name);
  const target = { kind: "ControllerClass", namespace: "", name };
  const byVersion = [...Map.groupBy(contexts, (c) => c.current)].sort(([a], [b]) => collator.compare(sortable(b), sortable(a)));
  return h("section.card.class", { "data-key": name, "aria-label": `Class ${name}` },
    h("div.bar", {},
      h("h2", {}, name),
      h("span.muted", {}, `${contexts.length} ${contexts.length === 1 ? "namespace" : "namespaces"}`, entry?.released && ` · released ${entry.released}`),
      entry && button("Pause", `class ${name}`, () => pause(target), "end")),
    entry?.problems?.map((problem) => h("p.problem", {}, localTimes(problem))),
    h(`div.versions.${contexts.length > 150 ? "dense" : contexts.length > 24 ? "squares" : "named"}`, {}, byVersion.map(([version, group], i) => versionRow(name, version, group, i))),
    entry?.rollouts?.map((rollout) => rolloutBlock(target, rollout)));
}

/** @param {string} name @param {string} version @param {ContextEntry[]} contexts @param {number} rank */
function versionRow(name, version, contexts, rank) {
  const key = `${name} ${version}`;
  const pressed = filter.version === key;
  const click = () => setFilter({ version: pressed ? "" : key });
  return h(version ? `div.version.v${Math.min(rank, colours - 1)}` : "div.version", {},
    h("button.chip", { click, "data-key": key, "aria-pressed": String(pressed), title: "Show only these" }, h("i"), version || "none yet", h("small", {}, contexts.length)),
    // The table offers the same to a keyboard and a screen reader, without a thousand tab stops.
    h("div.cells", { "aria-hidden": "true" }, contexts.map((c) =>
      h("span", { title: `${c.namespace}: ${phaseOf(c)}`, click: () => reveal(c) }, h(`i.${phaseOf(c)}`), h("small", {}, c.namespace)))));
}

/** @param {Target} target @param {Rollout} rollout */
function rolloutBlock(target, rollout) {
  const retriable = ["Halted", "Failed"].includes(rollout.state);
  return h("div.rollout", {},
    h("div.heading", {},
      h("h3", {}, rollout.channel ? `Rollout of ${rollout.version}` : `Change of settings ${rollout.version}`),
      h("span.muted", {}, rollout.channel),
      h(`span.pill.${retriable || rollout.state === "Refused" ? "Stalled" : rollout.state === "Complete" ? "Running" : "Progressing"}`, {}, rollout.state),
      retriable && button("Retry", `${rollout.version} of ${target.name}`, () => retry(target, rollout.version), "end")),
    rollout.state !== "Complete" && h("ol.waves", {}, rollout.waves?.map((wave) => waveBlock(target.name, rollout.version, wave))));
}

/** @param {string} name @param {string} version @param {Wave} wave */
function waveBlock(name, version, wave) {
  const failed = wave.failed ?? 0;
  const skipped = (wave.skipped ?? 0) - failed;
  const parts = Object.entries({ updated: wave.updated, failed, skipped }).filter(([, count]) => count > 0);
  const waits = wave.waitingFor ? `waits for ${localTimes(wave.waitingFor)}` : wave.reached ? "done" : "not reached";
  return h(wave.needsApproval ? "li.asks" : wave.reached ? "li.reached" : "li", {},
    h("div.heading", {}, h("strong", {}, wave.name), h("span.muted.end", {}, `${wave.updated} of ${wave.total}`)),
    h("div.progress", { "aria-hidden": "true" }, parts.map(([style, count]) => h(`i.${style}`, { style: `width:${(100 * count) / wave.total}%` }))),
    h("div.heading", {},
      h("p.muted", {}, [waits, failed && `${failed} failed`, skipped && `${skipped} skipped`].filter(Boolean).join(" · "), wave.namespaces && ` (${wave.namespaces.join(", ")})`),
      wave.needsApproval && button("Approve", `${version} of ${name} for wave ${wave.name}`, () => approve(name, version, wave), "primary.end")));
}
