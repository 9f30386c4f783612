// Keeps the parts of a page that are marked `data-live` up to date. Every page also works without it.
// A part that holds the focus is left alone, unless its `data-state` has changed.
(() => {
  const EVERY_MS = 2000;
  const page = document.body.dataset;
  const parts = () => [...document.querySelectorAll("[data-live]")];
  const drawn = new Map(parts().map((part) => [part.id, part.innerHTML]));
  let timer;

  function replace(part, next) {
    if (!next) return true;
    const hadFocus = part.contains(document.activeElement);
    const hasMovedOn = part.dataset.state !== next.dataset.state;
    if (hadFocus && !hasMovedOn) return false;
    if (!next.hasAttribute("data-live")) part.removeAttribute("data-live");
    if (next.dataset.state) part.dataset.state = next.dataset.state;
    if (drawn.get(part.id) === next.innerHTML) return true;
    drawn.set(part.id, next.innerHTML);
    const opened = [...part.querySelectorAll("details[open][id]")].map((each) => each.id);
    part.dataset.redrawn = "";
    part.replaceChildren(...next.childNodes);
    for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
    if (hadFocus) {
      // On the part, and not on a new button that a key meant for the old one could press.
      part.tabIndex = -1;
      part.focus({ preventScroll: true });
    }
    if (hasMovedOn || !part.dataset.state) {
      // They spoke of the page as it was.
      for (const notice of document.querySelectorAll("[data-passing]")) notice.remove();
    }
    part.dispatchEvent(new Event("redrawn", { bubbles: true }));
    return true;
  }

  async function refresh() {
    // The server answers 204 while the page's stamp is still the true one.
    const headers = { "X-Refresh": page.stamp ?? "any" };
    const response = await fetch(page.address, { headers, redirect: "manual" });
    document.getElementById("session-ended").hidden = response.type !== "opaqueredirect";
    if (response.status !== 200) return;
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    // Someone has signed in again in another tab, so this page's forms are out of date, and may not be theirs.
    if (fresh.body.dataset.session !== page.session) return location.replace(page.address);
    const replaced = parts().map((part) => replace(part, fresh.getElementById(part.id)));
    if (fresh.body.dataset.stamp && replaced.every(Boolean)) page.stamp = fresh.body.dataset.stamp;
  }

  function later() {
    clearTimeout(timer);
    const delays = parts().map((part) => Number(part.dataset.live) * 1000 || EVERY_MS);
    if (delays.length) timer = setTimeout(now, Math.min(...delays));
  }

  function now() {
    if (!document.hidden && parts().length) refresh().then(later, later);
  }

  document.addEventListener("visibilitychange", now);
  later();
})();
