// Draws WeCom's texts, template cards and group messages.

import { consoleAddress, el } from "./dom.js";
import { attachment } from "./files.js";
import { say } from "./language.js";
import { markdownNode } from "./markdown.js";

/** The line in which a person writes to the app. */
export function addExtras({ frame, chats, play }) {
  const text = el("input", { name: "text", required: true, autocomplete: "off", ariaLabel: say("Message"), placeholder: say("Message") });
  const form = el("form", { id: "say" }, text, el("button", {}, say("Send")));
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (await play("wecom-say", { text: text.value, chat: chats.shown })) form.reset();
  };
  frame.append(form);
  return { draw: ({ mayWrite }) => (form.hidden = !mayWrite) };
}

export function phoneMessage(message, play) {
  const { id, card } = message;
  if (!card) return bubble(message);
  const { source, main_title: title, quote_area: quote, horizontal_content_list: rows = [] } = card;
  return el("article.card", {},
    source && el(`p.source.colour-${source.desc_color ?? 0}`, {}, source.desc),
    el("h3", {}, title.title),
    el("p.faint", {}, title.desc),
    quote && el("blockquote", {}, el("b", {}, quote.title), el("p", {}, quote.quote_text)),
    card.sub_title_text && el("p", {}, card.sub_title_text),
    el("dl", {}, rows.flatMap((row) => [el("dt", {}, row.keyname), el("dd", {}, linked(row.value, row.url))])),
    card.jump_list?.map(({ title, url }) => el("p.jump", {}, linked(title, url))),
    card.replace_text ? el("p.replaced", {}, card.replace_text) : controls(id, card, play));
}

function linked(label, url) {
  return url ? el("a", { href: consoleAddress(url), target: "_blank" }, label) : label;
}

function bubble({ content, markdown, file }, ...after) {
  if (file) return el("div.bubble", {}, attachment(file));
  return markdown ? el("div.bubble.rich", {}, markdown.map(markdownNode), after) : el("p.bubble", {}, content, after);
}

function controls(message, { button_list: buttons = [], button_selection: selection }, play) {
  const options = selection?.option_list.map(({ id, text }) => el("option", { value: id }, text));
  const picker = selection && el("select", {}, options);
  const button = ({ text, style = 1, url }, index) =>
    url ? el("p.jump", {}, linked(text, url)) : el(`button.style-${style}`, { onclick: () => play("wecom-tap", { message, button: index, option: picker?.value }) }, text);
  return [picker && el("label", {}, selection.title, picker), el("div.choices", {}, buttons.map(button))];
}

export function groupMessage(message) {
  const mentions = message.notified.map((name) => el("span.mention", {}, name.startsWith("@") ? name : `@${name}`));
  return el("article.from-bot", {},
    el("header", {}, el("img", { src: "/page/icon.svg", alt: "" }), say("Group bot")),
    bubble(message, ...mentions.flatMap((mention) => [" ", mention])));
}
