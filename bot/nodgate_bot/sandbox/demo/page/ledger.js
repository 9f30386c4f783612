// The other system's own record, for the scenarios that have one.

import { byId, el, sync } from "./dom.js";

export function showLedger(ledger) {
  byId("ledger-screen").hidden = !ledger;
  byId("ledger-title").textContent = ledger?.title ?? "";
  sync(byId("ledger"), ledger?.lines ?? [], line);
}

function line({ action, detail, undoes }) {
  return el(undoes ? "li.undoes" : "li", {}, el("b", {}, action), el("span", {}, detail));
}
