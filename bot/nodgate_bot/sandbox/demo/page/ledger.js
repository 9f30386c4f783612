// The other system's own record, for the scenarios that have one.

import { byId, el, sync } from "./dom.js";
import { say } from "./language.js";

export function showLedger(ledger) {
  byId("ledger-screen").hidden = !ledger;
  byId("ledger-title").textContent = say(ledger?.title ?? "");
  sync(byId("ledger"), ledger?.lines ?? [], line);
}

function line({ action, detail, undoes }) {
  return el(undoes ? "li.undoes" : "li", {}, el("b", {}, say(action)), el("span", {}, detail));
}
