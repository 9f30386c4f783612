// The side panel: a scenario's form, the people, and the timeline.

import { byId, el } from "./dom.js";
import { say } from "./language.js";

export function offerScenarios(scenarios, start, revise) {
  const picker = byId("scenario");
  const form = byId("start");
  const chosen = () => scenarios[picker.selectedIndex];
  const properties = () => Object.entries(chosen().inputs.properties ?? {});
  picker.append(...scenarios.map(({ name }) => el("option", {}, name)));
  picker.hidden = scenarios.length < 2;
  picker.onchange = () => {
    byId("inputs").replaceChildren(...properties().map(([name, schema]) => field(name, schema, chosen())));
    byId("switches").replaceChildren(...Object.entries(chosen().switches).map(faultSwitch));
  };
  picker.onchange();
  form.onsubmit = (event) => {
    event.preventDefault();
    const data = new FormData(form);
    const typed = properties().map(([name, schema]) => [name, schema, data.get(`input:${name}`)]);
    const inputs = typed.filter(([, , text]) => text).map(([name, schema, text]) => [name, parsed(text, schema)]);
    if (event.submitter === byId("revise")) revise({ inputs: Object.fromEntries(inputs) });
    else start({ scenario: chosen().id, inputs: Object.fromEntries(inputs), switches: data.getAll("switch") });
  };
}

/** A reviewer's note, which the agent answers by sending a new draft. */
export function showChanges(changes) {
  const note = changes ? `${say("{by} asked for changes").replace("{by}", changes.by)}\n${changes.note}` : "";
  if (byId("changes").textContent === note) return false;
  byId("changes").textContent = note;
  byId("revise").hidden = !changes;
  return Boolean(changes);
}

function field(name, schema, scenario) {
  if (name in scenario.files) return el("span.attached", {}, scenario.files[name]);
  const sample = scenario.sample[name] ?? schema.default ?? "";
  const value = typeof sample === "string" ? sample : JSON.stringify(sample);
  const required = scenario.inputs.required?.includes(name) ?? false;
  const common = { name: `input:${name}`, required };
  const control = schema.enum
    ? el("select", common, schema.enum.map((each) => el("option", { selected: each === sample }, String(each))))
    : el(value.length > 30 ? "textarea" : "input", { ...common, value });
  return el("label.field", {}, el("span", {}, schema.title ?? name), control);
}

function parsed(text, schema) {
  try {
    return schema.type === "string" ? text : JSON.parse(text);
  } catch {
    return text; // the gateway then says what it wanted
  }
}

function faultSwitch([value, label]) {
  return el("label.switch", {}, el("input", { type: "checkbox", name: "switch", value }), say(label));
}

export function offerPeople(people, choose) {
  const choice = ({ name, duty }, index) =>
    el("label.person", {},
      el("input", { type: "radio", name: "person", checked: index === 0, onchange: () => choose(name) }),
      el("span.initials", { ariaHidden: "true" }, name.split(" ").map((word) => word[0])),
      el("b", {}, name),
      el("small", {}, say(duty)));
  byId("people").append(...people.map(choice));
  choose(people[0].name);
}

export function timelineEvent({ tone, title, detail }) {
  return el(`li.${tone}`, {}, el("b", {}, title), el("small", {}, detail));
}
