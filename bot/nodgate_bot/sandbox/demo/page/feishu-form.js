// The controls in a Feishu card's form, and their values as Feishu's client sends them.

import { el } from "./dom.js";

const ZONE = "+0800";
const PICKERS = {
  date_picker: ["date", "initial_date"],
  picker_time: ["time", "initial_time"],
  picker_datetime: ["datetime-local", "initial_datetime"],
};
const readers = new WeakMap();

/** Undefined if the element is no control that this page knows. */
export function control(source) {
  const [node, read] = build(source) ?? [];
  if (!node) return undefined;
  node.classList.add("control");
  readers.set(node, () => [source.name, read()]);
  return node;
}

export function formValues(form) {
  return Object.fromEntries([...form.querySelectorAll(".control")].map((node) => readers.get(node)()));
}

function build(source) {
  if (source.tag === "input") return input(source);
  if (source.tag === "select_static") return select(source);
  if (source.tag === "multi_select_static") return multiSelect(source);
  if (source.tag === "checker") return checker(source);
  if (Object.hasOwn(PICKERS, source.tag)) return picker(source);
  return undefined;
}

// A menu has no label of its own, so a screen reader is given the text above it.
const nameOf = ({ label, caption, placeholder, name }) => label?.content || caption?.content || placeholder?.content || name;

function labelled(source, field) {
  Object.assign(field, { required: Boolean(source.required), disabled: Boolean(source.disabled), ariaLabel: nameOf(source) });
  return el("label", {}, source.label && el("span", {}, source.label.content), field);
}

function input(source) {
  const common = { value: source.default_value ?? "", placeholder: source.placeholder?.content ?? "", maxLength: source.max_length ?? 1000 };
  const field = source.input_type === "multiline_text"
    ? el(source.auto_resize ? "textarea.growing" : "textarea", { ...common, rows: source.rows ?? 5 })
    : el("input", { ...common, type: source.input_type === "password" ? "password" : "text", autocomplete: "off" });
  return [labelled(source, field), () => field.value];
}

function select(source) {
  const options = source.options.map(({ text, value }) => el("option", { value }, text.content));
  const field = el("select", {}, el("option", { value: "" }, source.placeholder?.content), options);
  field.value = source.initial_option ?? "";
  return [labelled(source, field), () => field.value];
}

function multiSelect(source) {
  const boxes = source.options.map(({ value }) => el("input", { type: "checkbox", value, checked: source.selected_values?.includes(value) }));
  const choices = source.options.map(({ text }, index) => el("label.tick", {}, boxes[index], text.content));
  return [el("div", { role: "group", ariaLabel: nameOf(source) }, choices), () => boxes.filter((box) => box.checked).map((box) => box.value)];
}

function checker({ text, checked = false }) {
  const box = el("input", { type: "checkbox", checked });
  return [el("label.tick", {}, box, text?.content), () => box.checked];
}

function picker(source) {
  const [type, initial] = PICKERS[source.tag];
  const field = el("input", { type, value: (source[initial] ?? "").replace(" ", "T") });
  return [labelled(source, field), () => field.value && `${field.value.replace("T", " ")} ${ZONE}`];
}
