import { drawClasses } from "./classes.js";
import { drawContexts, sortedContexts } from "./contexts.js";
import { byId, h, show } from "./dom.js";
import { setFilter } from "./filter.js";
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

/** @param {string} broken @param {string} unanswered */
function report(broken, unanswered) {
  document.body.className = broken ? "stale" : unanswered ? "unanswered" : "live";
  show("connection", broken ? "Out of date" : unanswered ? "No operator" : "Live");
  show("broken", broken || unanswered);
}

const search = /** @type {HTMLInputElement} */ (byId("search"));
search.oninput = () => setFilter({ text: search.value });
byId("new-window").onclick = () => newWindow(viewer()?.namespace ?? "", "");
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  search.focus();
});
follow(draw, report);
