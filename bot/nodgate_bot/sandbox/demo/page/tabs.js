// The buttons that pick a pane. On a phone one `shows` it alone. On a desk one `brings` it to the front of a shared column.

import { showNewest } from "./dom.js";

const all = (selector) => [...document.querySelectorAll(selector)];
const tabs = () => all("[data-shows]");
const pane = (part) => document.querySelector(`[data-part="${part}"]`);
const sharing = () => all(".screen:has(.switcher)");
const isInFront = (part) => !pane(part).classList.contains("behind");

export const shown = () => document.querySelector('[data-shows][aria-pressed="true"]').dataset.shows;

export function offerTabs(parts) {
  for (const tab of tabs()) {
    const part = tab.dataset.shows;
    tab.onclick = () => show(part);
    if (parts.includes(part)) continue;
    pane(part).hidden = true;
    tab.hidden = true;
  }
  for (const tab of all("[data-brings]")) {
    tab.onclick = () => {
      show(tab.dataset.brings);
      // Each pane has its own copy of the buttons, and this copy has just been hidden.
      pane(tab.dataset.brings).querySelector('.switcher [aria-pressed="true"]').focus();
    };
  }
}

/** Leaves the shared column as the visitor set it, if that will do. */
export function showOneOf(parts) {
  show(parts.find(isInFront) ?? parts[0]);
}

/** Puts one of these at the front of the shared column, unless one is there already. */
export function bringForward(parts) {
  const candidates = parts.filter((part) => sharing().includes(pane(part)));
  if (!candidates.length || candidates.some(isInFront)) return;
  const [part] = candidates;
  for (const each of sharing()) each.classList.toggle("behind", each !== pane(part));
  for (const tab of all(`[data-brings="${part}"]`)) tab.classList.remove("unread");
  pane(part).querySelectorAll(".feed").forEach(showNewest);
}

/** Marks the tabs of a part that has news, unless it is being shown. */
export function announce(part) {
  const tab = document.querySelector(`[data-shows="${part}"]`);
  tab.classList.toggle("unread", tab.ariaPressed !== "true");
  for (const each of all(`[data-brings="${part}"]`)) each.classList.toggle("unread", !isInFront(part));
}

export function show(part) {
  bringForward([part]);
  for (const tab of tabs()) {
    const isChosen = tab.dataset.shows === part;
    tab.ariaPressed = String(isChosen);
    pane(tab.dataset.shows).classList.toggle("shown", isChosen);
    if (isChosen) tab.classList.remove("unread");
  }
  pane(part).querySelectorAll(".feed").forEach(showNewest);
}
