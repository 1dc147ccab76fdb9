import { drawClasses } from "./classes.js";
import { drawContexts, setFilter, sortedContexts } from "./contexts.js";
import { byId, h, show } from "./dom.js";
import { drawPauses } from "./pauses.js";
import { follow, viewer } from "./store.js";
import { zone } from "./time.js";
import { newWindow } from "./window-form.js";
import { drawWindows } from "./windows.js";

function draw() {
  const who = viewer();
  if (!who) return;
  const facts = { Cluster: who.cluster, Namespace: who.namespace, User: who.user, "Times in": zone };
  show("viewer", Object.entries(facts).map(([label, value]) => value && h("span", {}, `${label} `, h("strong", {}, value))));
  const contexts = sortedContexts();
  drawClasses(contexts);
  drawPauses();
  drawContexts(contexts);
  drawWindows();
}

/** @param {string} broken */
function report(broken) {
  document.body.className = broken ? "stale" : "live";
  show("connection", broken ? "Out of date" : "Live");
  show("broken", broken);
}

const search = /** @type {HTMLInputElement} */ (byId("search"));
search.oninput = () => setFilter({ text: search.value });
byId("new-window").onclick = () => newWindow(viewer()?.namespace ?? "");
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  search.focus();
});
follow(draw, report);
