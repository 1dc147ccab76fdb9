// A card for each class: its namespaces by version and state, and its rollouts.

import { phaseOf, reveal } from "./contexts.js";
import { checkPill, facts } from "./details.js";
import { approve, liftHalt, pause, retry } from "./dialogs.js";
import { button, h, show } from "./dom.js";
import { filter, setFilter } from "./filter.js";
import { store } from "./store.js";
import { localTimes } from "./time.js";

const colours = 5;
/** A class with more namespaces than this shows them without names. */
const maxNamed = 24;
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
  const named = contexts.length <= maxNamed;
  const { savings, refused } = store.members.get(name) ?? {};
  return h("section.card.class", { "data-key": name, "aria-label": `Class ${name}` },
    h("div.bar", {},
      h("h2", {}, name),
      h("span.muted", {}, `${contexts.length} ${contexts.length === 1 ? "namespace" : "namespaces"}`, entry?.released && ` · released ${entry.released}`),
      entry && button("Pause", `class ${name}`, () => pause(target), "end")),
    entry?.problems?.map((problem) => h("p.problem", {}, localTimes(problem))),
    entry?.holds?.map(({ state, message }) => h("p.problem.hold", {}, h("strong", {}, `${state}: `), localTimes(message))),
    h(`div.versions.${contexts.length > 150 ? "dense" : named ? "named" : "squares"}`, {}, byVersion.map(([version, group], i) => versionRow(name, version, group, i, named))),
    h("dl.about", {},
      facts("Sleep", savings ? [savings] : []), facts("From", entry?.origin ? [entry.origin] : []), facts("Signed", entry?.signers),
      facts("Shared", entry?.shared), facts("Checks", entry?.checks), facts("Refused", refused ? [h("span.warning", {}, refused)] : []),
      facts("Findings", entry?.findings?.map((finding) => h("span.warning", {}, finding)))),
    entry?.rollouts?.map((rollout) => rolloutBlock(target, rollout, contexts)));
}

/** @param {string} name @param {string} version @param {ContextEntry[]} contexts @param {number} rank @param {boolean} named */
function versionRow(name, version, contexts, rank, named) {
  const key = `${name} ${version}`;
  const pressed = filter.version === key;
  const click = () => setFilter({ version: pressed ? "" : key });
  return h(version ? `div.version.v${Math.min(rank, colours - 1)}` : "div.version", {},
    h("button.chip", { click, "data-key": key, "aria-pressed": String(pressed), title: "Show only these" }, h("i"), version || "none yet", h("small", {}, contexts.length)),
    // The table offers the same to a keyboard and a screen reader, without a thousand tab stops.
    h("div.cells", { "aria-hidden": "true" }, contexts.map((c) =>
      h("span", { title: `${c.namespace}: ${phaseOf(c)}`, click: () => reveal(c) }, h(`i.${phaseOf(c)}`), named && h("small", {}, c.namespace)))));
}

/** @param {Target} target @param {Rollout} rollout @param {ContextEntry[]} contexts */
function rolloutBlock(target, rollout, contexts) {
  const { version, channel, health } = rollout;
  // A Context's checks are those of the version that it has tried last.
  const tried = contexts.filter((c) => c.results && (!channel || (c.failed ? c.target : c.current) === version));
  return h("div.rollout", {},
    h("div.heading", {},
      h("h3", {}, channel ? `Rollout of ${version}` : rollout.title),
      h("span.muted", {}, channel),
      h(`span.pill.${health}`, {}, rollout.state),
      rollout.retriable && button(rollout.earlier ? "Lift halt" : "Retry", `${version} of ${target.name}`, () => (rollout.earlier ? liftHalt : retry)(target, version), "end")),
    !rollout.saidByWave && rollout.message &&
      h(health === "bad" ? "p.error" : "p.muted", {}, localTimes(rollout.message)),
    rollout.failures?.map((failure) => h("p.error", {}, localTimes(failure))),
    health !== "good" && rollout.waves && h("ol.waves", {}, rollout.waves.map((wave) =>
      waveBlock(target.name, version, wave, tried.filter((c) => wave.reached && (c.wave || wave.name) === wave.name)))));
}

/** @param {string} name @param {string} version @param {Wave} wave @param {ContextEntry[]} tried */
function waveBlock(name, version, wave, tried) {
  const failed = wave.failed ?? 0;
  const parts = Object.entries({ updated: wave.updated, failed, skipped: (wave.skipped ?? 0) - failed }).filter(([, count]) => count > 0);
  const checks = Map.groupBy(tried.flatMap((c) => c.results ?? []), (check) => `${check.name} ${check.state.toLowerCase()}`);
  return h(failed ? "li.fails" : wave.needsApproval ? "li.asks" : wave.reached ? "li.reached" : "li", {},
    h("div.heading", {}, h("strong", {}, wave.name), h("span.muted.end", {}, `${wave.updated} of ${wave.total}`)),
    h("div.progress", { "aria-hidden": "true" }, parts.map(([style, count]) => h(`i.${style}`, { style: `width:${(100 * count) / wave.total}%` }))),
    h("div.heading", {},
      h(failed ? "p.error" : "p.muted", {}, localTimes(wave.summary) || "done"),
      wave.needsApproval && button("Approve", `${version} of ${name} for wave ${wave.name}`, () => approve(name, version, wave), "primary.end")),
    checks.size > 0 && h("div.chips", {}, [...checks].map(([label, same]) => checkPill(same[0], `${label} in ${same.length}`))),
    // A check that holds the wave up says why. The cause of a failure stands above the waves.
    [...checks.values()].filter(([{ state }]) => state === "Waiting" || state === "Inconclusive").map(([check]) => h("p.muted", {}, `${check.name}: ${localTimes(check.message)}`)));
}
