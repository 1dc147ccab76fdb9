import { drawClasses } from "./classes.js";
import { drawContexts, sortedContexts } from "./contexts.js";
import { byId, h, show } from "./dom.js";
import { setFilter } from "./filter.js";
import { drawLeftovers } from "./leftovers.js";
import { drawPauses } from "./pauses.js";
import { follow, viewer } from "./store.js";
import { zone } from "./time.js";
import { newWindow } from "./window-form.js";
import { drawWindows } from "./windows.js";

function draw() {
  const who = viewer();
  if (!who) return;
  const facts = { Cluster: who.cluster, [who.namespaces?.[1] ? "Namespaces" : "Namespace"]: who.namespaces?.join(", "), User: who.user, "Times in": zone };
  show("viewer", Object.entries(facts).map(([label, value]) => value && h("span", {}, `${label} `, h("strong", {}, value))));
  const contexts = sortedContexts();
  drawClasses(contexts);
  drawPauses();
  drawContexts(contexts);
  drawWindows();
  drawLeftovers();
}

/** @param {string} broken @param {Notice} [unanswered] */
function report(broken, unanswered) {
  document.body.className = broken ? "stale" : unanswered ? "unanswered" : "live";
  show("connection", broken ? "Out of date" : (unanswered?.word ?? "Live"));
  show("broken", broken || unanswered?.text);
}

const search = /** @type {HTMLInputElement} */ (byId("search"));
search.oninput = () => setFilter({ text: search.value });
byId("new-window").onclick = () => newWindow(viewer()?.namespaces?.[0] ?? "", "");
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  search.focus();
});
follow(draw, report);
