// Sends a form once, however often its button is tapped. The server also takes a repeat calmly.
(() => {
  const RETRY_AFTER_MS = 8000;
  const page = document.body.dataset;

  // A reload then asks for the page, and does not send the form again.
  if ("posted" in page) history.replaceState(null, "", page.address);

  // Back must not show a page as it was: the request may have changed, and so may the person.
  addEventListener("pageshow", (event) => event.persisted && location.reload());

  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (form.getAttribute("method") !== "post") return;
    if (form.hasAttribute("aria-busy")) return event.preventDefault();

    // A button can name a field that it needs. The first tap then leads there, instead of to an error.
    const needed = document.getElementById(event.submitter?.dataset.needs);
    if (needed && !needed.value.trim()) {
      event.preventDefault();
      document.getElementById(event.submitter.dataset.prompt).hidden = false;
      needed.focus({ preventScroll: true });
      needed.scrollIntoView({ block: "center" });
      return;
    }
    form.setAttribute("aria-busy", "true");
    setTimeout(() => form.removeAttribute("aria-busy"), RETRY_AFTER_MS);
  });
})();
