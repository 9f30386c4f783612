// Ticks all rows of a list at once, says on a button how many are ticked, and keeps a list still while any is.
(() => {
  const boxesOf = (all) => [...all.closest("section").querySelectorAll(".pick input")];

  function count(form) {
    const ticked = form.querySelectorAll(".pick :checked").length;
    for (const all of form.querySelectorAll(".pick-all input")) all.checked = boxesOf(all).every((box) => box.checked);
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
  document.addEventListener("change", ({ target }) => {
    if (target.matches(".pick-all input")) {
      const boxes = boxesOf(target);
      for (const box of boxes) box.checked = target.checked;
      boxes[0].dispatchEvent(new Event("input", { bubbles: true })); // so that a draft has them
    }
    countAll();
  });
  addEventListener("pageshow", countAll);
})();
