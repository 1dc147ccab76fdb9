// The namespaces and objects that Stagger has kept instead of deleting them.

import { messageOf, post } from "./connection.js";
import { byId, h, show } from "./dom.js";
import { paged } from "./pager.js";
import { redraw, store } from "./store.js";

/** No watch covers them, so they are searched for after a deletion, and this often otherwise. */
const intervalMilliseconds = 5 * 60000;
/** A search lists every Context, so a burst of deletions shares one. */
const settleMilliseconds = 1000;

const position = { page: 0 };
/** @type {{found?: Leftover[], error?: string}} */
let known = {};
/** The classes and Contexts at the last drawing. @type {string[]} */
let owners = [];
let searched = 0;
let pending = 0;

async function search() {
  searched = Date.now();
  known = await post("leftovers", {}).then(({ leftovers }) => ({ found: leftovers }), (cause) => ({ error: messageOf(cause) }));
  redraw();
}

export function drawLeftovers() {
  if (owners.some((key) => !store.context.has(key) && !store.class.has(key)) || Date.now() - searched > intervalMilliseconds) {
    clearTimeout(pending);
    pending = setTimeout(search, searched ? settleMilliseconds : 0);
    searched = Date.now();
  }
  owners = [...store.context.keys(), ...store.class.keys()];
  byId("leftovers-card").hidden = !known.found && !known.error;
  byId("search-leftovers").onclick = search;
  const { rows, controls } = paged(known.found ?? [], position, "leftovers");
  show("leftovers",
    known.error && h("p.problem", {}, `The search has failed: ${known.error}`),
    h("ul.pauses", {}, rows.map((leftover) => h("li", {}, h("div", {},
      h("strong", {}, `${leftover.kind} ${[leftover.namespace, leftover.name].filter(Boolean).join("/")}`),
      h("p.muted", {}, [`class ${leftover.class}`, leftover.tenant && `tenant ${leftover.tenant}`, leftover.keptBecause].filter(Boolean).join(" · ")))))),
    controls && h("div.bar.foot", {}, controls));
}
