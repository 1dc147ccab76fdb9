// The dialog with the end of a controller's log.

import { field, openDialog } from "./ask.js";
import { messageOf, post } from "./connection.js";
import { nameOf, only } from "./dialogs.js";
import { byId, h, show } from "./dom.js";

/** @param {Target} target */
export function showLogs(target) {
  const { form, signal } = openDialog("logs", `Log of ${nameOf(target)}`);
  let latest = 0;
  const load = async () => {
    const mine = ++latest;
    show("logs", h("p.muted", {}, "Reading…"));
    const content = await post("logs", { ...only(target), log: field(form, "log").value }, signal).then(
      ({ logs, notes }) => [notes?.map((note) => h("p.muted", {}, note)), logs?.map(({ name, text }) => [h("h3", {}, name), h("pre", {}, text || "It is empty.")])],
      (cause) => h("p.error", {}, messageOf(cause)));
    if (mine !== latest || signal.aborted) return;
    show("logs", content);
    byId("logs").scrollTop = byId("logs").scrollHeight;
  };
  form.onchange = load;
  form.onsubmit = (event) => {
    event.preventDefault();
    load();
  };
  load();
}
