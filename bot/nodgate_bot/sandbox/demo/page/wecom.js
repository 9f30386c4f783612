// Draws WeCom's texts, template cards and group messages.

import { consoleAddress, el } from "./dom.js";

export function phoneMessage({ id, content, card }, play) {
  if (!card) return el("p.bubble", {}, content);
  const { source, main_title: title, quote_area: quote, horizontal_content_list: rows = [] } = card;
  return el("article.card", {},
    source && el(`p.source.colour-${source.desc_color ?? 0}`, {}, source.desc),
    el("h3", {}, title.title),
    el("p.faint", {}, title.desc),
    quote && el("blockquote", {}, el("b", {}, quote.title), el("p", {}, quote.quote_text)),
    card.sub_title_text && el("p", {}, card.sub_title_text),
    el("dl", {}, rows.flatMap((row) => [el("dt", {}, row.keyname), el("dd", {}, row.url ? el("a", { href: consoleAddress(row.url), target: "_blank" }, row.value) : row.value)])),
    card.replace_text ? el("p.replaced", {}, card.replace_text) : controls(id, card, play));
}

function controls(message, { button_list: buttons = [], button_selection: selection }, play) {
  const options = selection?.option_list.map(({ id, text }) => el("option", { value: id }, text));
  const picker = selection && el("select", {}, options);
  const button = ({ text, style = 1 }, index) =>
    el(`button.style-${style}`, { onclick: () => play("wecom-tap", { message, button: index, option: picker?.value }) }, text);
  return [picker && el("label", {}, selection.title, picker), el("div.choices", {}, buttons.map(button))];
}

export function groupMessage({ content, notified }) {
  const mentions = notified.map((name) => el("span.mention", {}, name.startsWith("@") ? name : `@${name}`));
  return el("article.from-bot", {},
    el("header", {}, el("img", { src: "/page/icon.svg", alt: "" }), "Group bot"),
    el("p.bubble", {}, content, mentions.flatMap((mention) => [" ", mention])));
}
