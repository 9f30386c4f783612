// Slack's modal: its inputs, and the gateway's errors beside them.

import { el } from "./dom.js";
import { say } from "./language.js";
import { block } from "./slack-blocks.js";

const dialog = el("dialog");
let shown = null;

export function addModal(play) {
  dialog.setAttribute("aria-labelledby", "modal-title");
  document.body.append(dialog);
  return { draw: ({ modal }) => showModal(modal, play), close: () => showModal(null) };
}

function showModal(view, play) {
  if (!view) {
    shown = null;
    dialog.close();
    return;
  }
  // Errors come without a new hash, so what was typed stays.
  if (shown !== view.hash) open(view, play);
  shown = view.hash;
  for (const group of dialog.querySelectorAll("fieldset")) showError(group, view.errors[group.name] ?? "");
}

function open(view, play) {
  const inputs = view.blocks.filter((each) => each.type === "input");
  const close = (event) => {
    event.preventDefault();
    play("slack-close", {});
  };
  const submit = (event) => {
    event.preventDefault();
    const data = new FormData(event.target);
    const read = ({ block_id: id, element }) => [id, isMultiple(element) ? data.getAll(id) : (data.get(id) ?? "")];
    play("slack-submit", { values: Object.fromEntries(inputs.map(read)) });
  };
  dialog.oncancel = close;
  dialog.replaceChildren(
    el("form", { onsubmit: submit },
      el("h2", { id: "modal-title" }, view.title.text),
      el("div.post", {}, view.blocks.map((each) => (each.type === "input" ? input(each) : block(each)))),
      el("div.buttons", {},
        el("button.plain", { type: "button", onclick: close }, view.close?.text ?? say("Close")),
        view.submit && el("button.primary", {}, view.submit.text))));
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("input, textarea, button").focus();
}

const isMultiple = (element) => element.type === "multi_static_select";

function input({ block_id: name, label, hint, optional, element }) {
  const common = { name, required: !optional && !isMultiple(element) };
  return el("fieldset", { name },
    el("legend", {}, label.text, optional && el("small", {}, ` ${say("(optional)")}`)),
    element.options ? choices(element, common) : typed(element, { ...common, ariaLabel: label.text }),
    el("p.error", { role: "alert" }),
    hint && el("p.context", {}, hint.text));
}

function choices(element, common) {
  const initial = (element.initial_options ?? [element.initial_option]).map((option) => option?.value);
  const type = isMultiple(element) ? "checkbox" : "radio";
  return element.options.map(({ text, value }) =>
    el("label", {}, el("input", { ...common, type, value, checked: initial.includes(value) }), text.text));
}

function typed(element, common) {
  const value = element.initial_value ?? element.initial_date ?? "";
  if (element.multiline) return el("textarea", { ...common, value });
  const type = { number_input: "number", datepicker: "date" }[element.type] ?? "text";
  return el("input", { ...common, type, value, step: element.is_decimal_allowed ? "any" : "1" });
}

function showError(group, error) {
  const place = group.querySelector(".error");
  if (place.textContent === error) return;
  place.textContent = error;
  const control = group.querySelector("input, textarea");
  control.ariaInvalid = String(Boolean(error));
  if (!error) return;
  control.focus();
  place.scrollIntoView({ block: "nearest" });
}
