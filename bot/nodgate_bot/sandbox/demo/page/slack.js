// Draws Slack messages and the Block Kit that the gateway uses.

import { consoleAddress, el } from "./dom.js";

export function slackMessage(message, play) {
  const tap = (action) => play("slack-tap", { message: message.id, action });
  const time = new Date(message.id * 1000).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });
  const count = message.replies.length;
  return el(message.private ? "article.post.private" : "article.post", {},
    el("header", {},
      el("img", { src: "/page/icon.svg", alt: "" }),
      el("b", {}, "nodgate"),
      el("span.app-badge", {}, "APP"),
      el("small", {}, message.private ? "Only visible to you" : time)),
    message.blocks.length ? message.blocks.map((each) => block(each, tap)) : el("p", {}, message.text),
    message.files.map((file) => folded(file.name, el("p", {}, file.text))),
    count && folded(count > 1 ? `${count} replies` : "1 reply", message.replies.map((each) => slackMessage(each, play))));
}

export function block(source, tap) {
  switch (source.type) {
    case "header":
      return el("h3", {}, source.text.text);
    case "section":
      return el("p", {}, text(source.text));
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

// The gateway uses mrkdwn only to make its own headings bold.
function text(source) {
  if (source.type !== "mrkdwn") return [source.text];
  return source.text.split(/\*([^*\n]+)\*/).map((part, index) => (index % 2 ? el("b", {}, part) : part));
}

function folded(label, content) {
  return el("details", {}, el("summary", {}, label), content);
}
