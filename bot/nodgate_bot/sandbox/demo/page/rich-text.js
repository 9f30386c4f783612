// Draws Slack's rich text and tables.

import { el } from "./dom.js";

const STYLES = { code: "code", bold: "b", italic: "i", strike: "s" };

export function richText({ elements }) {
  return el("div.rich", {}, elements.map((each) => (each.border ? el("blockquote", {}, part(each)) : part(each))));
}

export function table({ rows, column_settings: columns = [] }) {
  const cell = (source, index) =>
    el(`td.${columns[index]?.align ?? "left"}`, {}, source.type === "raw_text" ? source.text : richText(source));
  return el("div.table", { tabIndex: 0 }, el("table", {}, rows.map((row) => el("tr", {}, row.map(cell)))));
}

function part({ type, elements, style, indent = 0, offset = 0 }) {
  if (type === "rich_text_list") {
    const items = elements.map((item) => el("li", {}, item.elements.map(leaf)));
    const list = el(style === "ordered" ? "ol" : "ul", { start: offset + 1 }, items);
    list.style.marginLeft = `${indent * 1.4}em`;
    return list;
  }
  const tag = { rich_text_quote: "blockquote", rich_text_preformatted: "pre" }[type] ?? "p";
  return el(tag, {}, elements.map(leaf));
}

function leaf({ type, text, url, style = {}, range, user_id: user, name }) {
  if (type === "channel") return el("span.mention", {}, `#${name}`);
  if (type !== "text" && type !== "link") return el("span.mention", {}, `@${range ?? user}`);
  const words = type === "link" ? el("span.link", { title: url }, text ?? url) : text;
  return Object.keys(STYLES).filter((name) => style[name]).reduce((inner, name) => el(STYLES[name], {}, inner), words);
}
