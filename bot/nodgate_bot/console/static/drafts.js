// Keeps what is typed into a form until the server has taken it: across a sign-in, a change of language or a detour.
// Drafts stay in this tab, belong to one person, and are only ever put back into fields. Sending takes a new tap.
// A form's draft is named by its `data-draft`, or else by its address. `data-draft="off"` keeps none.
(() => {
  const page = document.body.dataset;
  const NEVER_KEPT = ["password", "file", "hidden", "submit", "button", "fieldset"];
  const forms = (root) => [...root.querySelectorAll("form[method=post]:not([data-draft=off])")];
  const nameOf = (form) => form.dataset.draft ?? form.getAttribute("action");
  const fieldsCalled = (form, name) => [...form.elements].filter((each) => each.name === name && isKept(each));
  const isKept = (field) => field.name && !NEVER_KEPT.includes(field.type);
  const isTicked = (field) => field.type === "checkbox" || field.type === "radio";
  const valuesOf = (fields) => fields.filter((each) => !isTicked(each) || each.checked).map((each) => each.value);
  const rowsOf = (form) => [...form.querySelectorAll("[data-rows]")].map((each) => [each.name, each.value]);
  const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

  // { person, sent: the name of the draft that was last sent, drafts: { name: { rows, fields, labels } } }
  let kept = {};
  try {
    kept = JSON.parse(sessionStorage.getItem("nodgate")) ?? {};
  } catch {
    // Storage is switched off, and forms work as they do without script.
  }

  function save() {
    try {
      sessionStorage.setItem("nodgate", JSON.stringify(kept));
    } catch {
      // Off, or full.
    }
  }

  function draftOf(form) {
    return (kept.drafts[nameOf(form)] ??= { rows: rowsOf(form), fields: {}, labels: {} });
  }

  function remember({ target: field }) {
    if (!isKept(field) || !forms(document).includes(field.form)) return;
    const draft = draftOf(field.form);
    draft.fields[field.name] = valuesOf(fieldsCalled(field.form, field.name));
    if (!isTicked(field) && field.labels[0]) draft.labels[field.name] = field.labels[0].firstChild.textContent;
    save();
  }

  // Only the server can draw a list's rows. Asked to add a row to no list, it draws the form and does nothing else.
  async function redrawRows(form, rows) {
    const hidden = [...form.querySelectorAll("input[type=hidden]")].filter((each) => !each.closest(".schema-form"));
    const body = new URLSearchParams([...hidden.map((each) => [each.name, each.value]), ...rows, ["f.:add", ""]]);
    const response = await fetch(form.getAttribute("action"), { method: "POST", body, redirect: "error" });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    const twin = forms(fresh).find((each) => nameOf(each) === nameOf(form));
    form.querySelector(".schema-form").replaceWith(twin.querySelector(".schema-form"));
  }

  async function restore(form) {
    const draft = kept.drafts[nameOf(form)];
    if (!draft) return;
    let differed = !same(draft.rows, rowsOf(form));
    if (differed) await redrawRows(form, draft.rows).catch(() => {});
    for (const [name, values] of Object.entries(draft.fields)) {
      const fields = fieldsCalled(form, name);
      if (!fields.length || same(values, valuesOf(fields))) continue;
      differed = true;
      for (const field of fields) {
        if (isTicked(field)) field.checked = values.includes(field.value);
        else field.value = values[0];
      }
      fields[0].dispatchEvent(new Event("change", { bubbles: true }));
    }
    if (differed) announce(form);
  }

  function announce(form) {
    const notice = document.getElementById("restored").content.firstElementChild.cloneNode(true);
    notice.querySelector("button").addEventListener("click", () => {
      delete kept.drafts[nameOf(form)];
      save();
      location.replace(page.address);
    });
    form.prepend(notice);
    form.closest("details")?.setAttribute("open", "");
  }

  // Where a form is gone, as when someone else has decided, its text is shown to be copied.
  function showUnsent(box) {
    const drafts = JSON.parse(box.dataset.unsent).filter((name) => !forms(document).map(nameOf).includes(name));
    for (const { fields, labels } of drafts.map((name) => kept.drafts[name]).filter(Boolean)) {
      for (const [name, label] of Object.entries(labels).filter(([each]) => fields[each][0])) {
        const entry = box.querySelector("template").content.cloneNode(true);
        entry.querySelector("p").textContent = label;
        entry.querySelector("blockquote").textContent = fields[name][0];
        box.append(entry);
        box.hidden = false;
      }
    }
  }

  const sent = kept.sent;
  const hasSignedOut = !page.person && "formTaken" in page;
  if (hasSignedOut || (page.person && page.person !== kept.person)) kept = { person: page.person };
  kept.drafts ??= {};
  kept.sent = undefined;
  if ("formTaken" in page) delete kept.drafts[sent];
  save();
  if (!page.person) return;

  for (const form of forms(document)) {
    form.setAttribute("autocomplete", "off"); // or the browser would refill it for whoever presses Back
    const isAnswer = "posted" in page && nameOf(form) === sent;
    if (!isAnswer) restore(form);
    else draftOf(form).rows = rowsOf(form);
  }
  save();
  document.querySelectorAll("[data-unsent]").forEach(showUnsent);
  document.addEventListener("input", remember);
  document.addEventListener("redrawn", (event) => forms(event.target).forEach(restore));
  // On the window, so that it hears last whether the form is really sent.
  addEventListener("submit", (event) => {
    if (event.defaultPrevented) return;
    kept.sent = nameOf(event.target);
    save();
  });
})();
