// Draws a card in Feishu's JSON 2.0. The simulator has read its Markdown, and has put each image's file beside its key.

import { consoleAddress, el } from "./dom.js";
import { control, formValues } from "./feishu-form.js";
import { attachment } from "./files.js";
import { say } from "./language.js";
import { markdownNode } from "./markdown.js";

const ROWS_IN_A_PAGE = 5;

/** `tap` takes a button's name or label, and its form's values. */
export function card({ header, body }, tap) {
  return el("div.feishu-card", {},
    header && styled(el("div.title", {}, el("h3", {}, words(header.title)), header.subtitle && el("p", {}, words(header.subtitle))), { template: header.template }),
    stack("div.body", body, tap));
}

function stack(selector, { elements = [] }, tap) {
  return el(`${selector}.stack`, {}, elements.map((each, index) => element(each, tap, elements[index - 1])));
}

function element(source, tap, previous) {
  switch (source.tag) {
    case "div":
      return el("div", {}, source.text && text(source.text), source.fields && el("div.fields", {}, source.fields.map((each) => text(each.text))));
    case "markdown":
      return text(source);
    case "hr":
      return el("hr");
    case "img":
      return styled(attachment(source.file), { scale: source.scale_type });
    case "table":
      return table(source);
    case "column_set":
      return styled(el("div.columns", {}, source.columns.map((each) => column(each, tap))), { flex: source.flex_mode, background: source.background_style });
    case "collapsible_panel":
      return el("details", { open: Boolean(source.expanded) }, el("summary", {}, words(source.header.title)), stack("div", source, tap));
    case "form":
      return form(source, tap);
    case "button":
      return button(source, tap);
    default:
      return control({ caption: previous?.tag === "div" && previous.text, ...source }) ?? el("p.context", {}, say("This page cannot draw this part of the card."));
  }
}

function words(source) {
  return source.nodes ? source.nodes.map(markdownNode) : source.content;
}

function text(source) {
  return styled(el(source.nodes ? "div.rich" : "p", {}, words(source)), { size: source.text_size, colour: source.text_color, align: source.text_align });
}

/** A card's styles become data attributes, which can hold any text. */
function styled(node, styles) {
  for (const [name, value] of Object.entries(styles)) if (value) node.dataset[name] = value;
  return node;
}

function column(source, tap) {
  const node = styled(stack("div.column", source, tap), { background: source.background_style });
  if (source.width === "weighted") node.style.flex = `${Number(source.weight ?? 1)} 1 0`;
  node.style.padding = source.padding ?? "";
  return node;
}

function table({ columns, rows, page_size: size = ROWS_IN_A_PAGE }) {
  const cell = (tag, { horizontal_align: align }, value) => styled(el(tag, {}, value?.nodes ? el("div.rich", {}, words(value)) : String(value ?? "")), { align });
  const lines = rows.map((row) => el("tr", {}, columns.map((each) => cell("td", each, row[each.name]))));
  const names = el("tr", {}, columns.map((each) => cell(each.display_name?.trim() ? "th" : "td", each, each.display_name)));
  const grid = el("div.table", { tabIndex: 0 }, el("table", {}, el("thead", {}, names), el("tbody", {}, lines)));
  return rows.length > size ? el("div", {}, grid, pager(lines, size)) : grid;
}

function pager(lines, size) {
  const pages = Math.ceil(lines.length / size);
  const position = el("span", { role: "status" });
  let page = 0;
  const turn = (by) => {
    page = Math.min(Math.max(page + by, 0), pages - 1);
    for (const [index, line] of lines.entries()) line.hidden = Math.floor(index / size) !== page;
    position.textContent = `${page + 1} / ${pages}`;
  };
  turn(0);
  return el("div.pager", {},
    el("button", { type: "button", ariaLabel: say("Previous page"), onclick: () => turn(-1) }, "‹"),
    position,
    el("button", { type: "button", ariaLabel: say("Next page"), onclick: () => turn(1) }, "›"));
}

function form(source, tap) {
  const node = stack("form", source, tap);
  node.onsubmit = (event) => {
    event.preventDefault();
    tap(event.submitter.dataset.name, formValues(node));
  };
  // Enter in a field would press the first button, which Feishu never does.
  node.onkeydown = (event) => {
    if (event.key === "Enter" && event.target.matches("input, select")) event.preventDefault();
  };
  node.addEventListener("invalid", (event) => event.target.closest("details")?.setAttribute("open", ""), true);
  return node;
}

function button({ text: { content: label }, type = "default", name, behaviors = [], form_action_type: action, disabled = false }, tap) {
  const link = behaviors.find((each) => each.type === "open_url");
  if (link) return styled(el("a.button", { href: consoleAddress(link.default_url), target: "_blank" }, label), { type });
  const does = action ? { type: action } : { type: "button", onclick: () => tap(name ?? label) };
  return styled(el("button.button", { ...does, disabled }, label), { type, name });
}
