// Says on a button how many rows are ticked, and keeps a list still while any is.
(() => {
  function count(form) {
    const ticked = form.querySelectorAll(".pick :checked").length;
    for (const each of form.querySelectorAll("[data-picked]")) each.textContent = ticked;
    // A refresh would lose the ticks, and could move another request under the finger.
    if (form.dataset.live) form.dataset.every = form.dataset.live;
    if (ticked) form.removeAttribute("data-live");
    else if (form.dataset.every && !form.dataset.live) {
      form.dataset.live = form.dataset.every;
      document.dispatchEvent(new Event("visibilitychange")); // which restarts the refreshing
    }
  }

  const countAll = () => document.querySelectorAll("form.picking").forEach(count);
  document.addEventListener("change", countAll);
  addEventListener("pageshow", countAll);
})();
