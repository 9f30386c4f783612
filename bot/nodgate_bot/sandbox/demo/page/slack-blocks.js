// Draws the Block Kit that the gateway uses, for messages and for the modal.

import { consoleAddress, el } from "./dom.js";
import { attachment } from "./files.js";
import { richText, table } from "./rich-text.js";

export function block(source, tap) {
  switch (source.type) {
    case "header":
      return el("h3", {}, source.text.text);
    case "section":
      return el("div.section", {},
        source.text && el("p", {}, text(source.text)),
        source.fields && el("div.fields", {}, source.fields.map((each) => el("p", {}, text(each)))),
        source.accessory?.type === "button" && el("div.buttons", {}, button(source.accessory, tap)));
    case "rich_text":
      return richText(source);
    case "table":
      return table(source);
    case "image":
      return attachment(source.file);
    case "context":
      return el("p.context", {}, source.elements.flatMap(text));
    case "divider":
      return el("hr");
    case "actions":
      return el("div.buttons", {}, source.elements.map((each) => button(each, tap)));
    default:
      return el("p.context", {}, `This page cannot draw a “${source.type}” block.`);
  }
}

function button(source, tap) {
  if (source.url) return el(`a.${source.style ?? "plain"}`, { href: consoleAddress(source.url), target: "_blank" }, source.text.text);
  return el(`button.${source.style ?? "plain"}`, { type: "button", onclick: () => tap(source.action_id) }, source.text.text);
}

function text(source) {
  return source.type === "mrkdwn" ? mrkdwn(source.text) : [source.text];
}

// The gateway uses mrkdwn only for its own bold headings and for mentions.
export function mrkdwn(source) {
  const unescaped = (part) => part.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
  return source.split(/(\*[^*\n]+\*|<[!@][^<>]+>)/).map((part, index) => {
    if (index % 2 === 0) return unescaped(part);
    return part[0] === "*" ? el("b", {}, unescaped(part.slice(1, -1))) : el("span.mention", {}, `@${part.slice(2, -1)}`);
  });
}
