// Draws Feishu's messages, and the toast that answers a tap.

import { el } from "./dom.js";
import { card } from "./feishu-card.js";
import { attachment } from "./files.js";
import { say } from "./language.js";

const TOAST_MS = 3000;
const REFUSAL_MS = 8000;
const toast = el("p.toast", { role: "status" });
let toastTimer;

export function addExtras({ frame }) {
  frame.append(toast);
  let viewer;
  const draw = ({ account }) => {
    if (account !== viewer) showToast({}); // only whoever tapped sees it
    viewer = account;
  };
  return { draw };
}

export function feishuMessage(message, play) {
  const time = new Date(message.sentAt * 1000).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });
  return el("article.feishu-message", {},
    el("header", {}, el("img", { src: "/page/icon.svg", alt: "" }), el("b", {}, "nodgate"), el("span.bot-badge", {}, say("BOT")), el("small", {}, time)),
    [message, ...message.replies].map((each) => content(each, play)));
}

function content({ id, quote, card: written, file, text }, play) {
  const tap = async (button, form = {}) => {
    showToast({});
    showToast((await play("feishu-tap", { message: id, button, form })) || {});
  };
  const body = written ? card(written, tap) : file ? attachment(file) : el("p", {}, text);
  if (written && !quote) return body;
  return el("div.feishu-bubble", {}, quote && el("p.replying", {}, say("Reply to: {message}").replace("{message}", () => quote)), body);
}

function showToast({ toast: text = "", tone = "" }) {
  clearTimeout(toastTimer);
  toast.textContent = text;
  toast.dataset.tone = tone;
  if (text) toastTimer = setTimeout(showToast, tone === "success" ? TOAST_MS : REFUSAL_MS, {});
}
