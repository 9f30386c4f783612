// Draws Slack's messages.

import { el } from "./dom.js";
import { attachment } from "./files.js";
import { say } from "./language.js";
import { block, mrkdwn } from "./slack-blocks.js";
import { addModal } from "./slack-modal.js";

export const addExtras = ({ play }) => addModal(play);

export function slackMessage(message, play) {
  const tap = (action) => play("slack-tap", { message: message.id, action });
  const time = new Date(message.id * 1000).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });
  const count = message.replies.length;
  return el(message.private ? "article.post.private" : "article.post", {},
    el("header", {},
      el("img", { src: "/page/icon.svg", alt: "" }),
      el("b", {}, "nodgate"),
      el("span.app-badge", {}, say("APP")),
      el("small", {}, message.private ? say("Only visible to you") : time)),
    message.blocks.length ? message.blocks.map((each) => block(each, tap)) : message.text && el("p", {}, mrkdwn(message.text)),
    message.files.map(attachment),
    count && folded(say("Replies: {count}").replace("{count}", count), message.replies.map((each) => slackMessage(each, play))));
}

function folded(label, content) {
  return el("details", {}, el("summary", {}, label), content);
}
