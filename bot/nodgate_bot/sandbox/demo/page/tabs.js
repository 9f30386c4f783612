// Buttons that show one of several parts: Slack's two channels and, on a phone, the page's panes.

import { showNewest } from "./dom.js";

export function offerTabs() {
  for (const tab of document.querySelectorAll("[data-shows]")) tab.onclick = () => show(tab.dataset.shows);
}

export function show(part) {
  const chosen = document.querySelector(`[data-shows="${part}"]`);
  for (const tab of chosen.parentElement.children) {
    tab.ariaPressed = String(tab === chosen);
    document.querySelector(`[data-part="${tab.dataset.shows}"]`).classList.toggle("shown", tab === chosen);
  }
  document.querySelectorAll(`.feed[data-part="${part}"], [data-part="${part}"] .feed`).forEach(showNewest);
  chosen.classList.remove("unread");
}

/** Marks the tab of a part that has news, unless it is being shown. */
export function announce(part) {
  const tab = document.querySelector(`[data-shows="${part}"]`);
  tab.classList.toggle("unread", tab.ariaPressed !== "true");
}
