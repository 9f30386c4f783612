// Keeps the parts of a page that are marked `data-live` up to date. Every page also works without it.
(() => {
  const EVERY_MS = 2000;
  const parts = (page) => [...page.querySelectorAll("[data-live]")];
  const drawn = new Map(parts(document).map((part) => [part.id, part.innerHTML]));

  async function refresh() {
    const response = await fetch(location.href, { redirect: "error" });
    if (!response.ok) return;
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const part of parts(document)) {
      const next = fresh.getElementById(part.id);
      if (!next || part.contains(document.activeElement)) continue;
      if (!next.hasAttribute("data-live")) part.removeAttribute("data-live");
      if (drawn.get(part.id) === next.innerHTML) continue;
      drawn.set(part.id, next.innerHTML);
      const opened = [...part.querySelectorAll("details[open][id]")].map((each) => each.id);
      part.replaceChildren(...next.childNodes);
      for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
    }
  }

  function later() {
    const delays = parts(document).map((part) => Number(part.dataset.live) * 1000 || EVERY_MS);
    if (delays.length) setTimeout(() => (document.hidden ? later() : refresh().then(later, later)), Math.min(...delays));
  }
  later();
})();
