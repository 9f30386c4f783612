// A window with several chats, of which one is shown.

import { el, feed, showNewest } from "./dom.js";
import { say } from "./language.js";

export class Chats {
  shown = null;
  #root;
  #scripts;
  #play;
  #tabs = el("div.chat-tabs");
  #notice = el("p.no-account", { hidden: true }, say("This person has no account here."));
  #chats = new Map();
  #isPickedByHand = false;

  /** `scripts` has each platform's module. */
  constructor(root, scripts, play) {
    this.#root = root;
    this.#scripts = scripts;
    this.#play = play;
    root.append(this.#tabs, this.#notice);
  }

  changeViewer(hasAccount) {
    this.#notice.hidden = hasAccount;
    this.#isPickedByHand = false;
  }

  /** True if any chat has a new message. */
  draw(chats) {
    for (const [id, { tab, log }] of this.#chats) {
      if (chats.some((chat) => chat.id === id)) continue;
      tab.remove();
      log.remove();
      this.#chats.delete(id);
    }
    const news = chats.filter((chat) => feed(this.#parts(chat).log, chat.messages, (each) => this.#message(chat, each)));
    for (const { id } of news) this.#chats.get(id).tab.classList.toggle("unread", id !== this.shown);
    for (const { id, messages } of chats) if (!messages.length) this.#chats.get(id).tab.classList.remove("unread");
    const current = chats.find(({ id }) => id === this.shown);
    const fitting = current && (current.messages.length || this.#isPickedByHand) ? current : chats.find(({ messages }) => messages.length);
    this.#show((fitting ?? current ?? chats[0])?.id);
    return news.length > 0;
  }

  #parts({ id, title }) {
    if (!this.#chats.has(id)) {
      const name = title || this.#root.dataset.own;
      const pick = () => {
        this.#isPickedByHand = true;
        this.#show(id);
      };
      const tab = el("button", { onclick: pick, ariaPressed: "false" }, name);
      const log = el("div.feed", { role: "log", tabIndex: 0, ariaLabel: name, hidden: true });
      Object.assign(log.dataset, { chat: id, empty: this.#root.dataset.empty });
      this.#tabs.append(tab);
      this.#root.append(log);
      this.#chats.set(id, { tab, log });
    }
    return this.#chats.get(id);
  }

  #show(id) {
    this.shown = id;
    for (const [each, { tab, log }] of this.#chats) {
      const appears = each === id && log.hidden;
      tab.ariaPressed = String(each === id);
      log.hidden = each !== id;
      if (each === id) tab.classList.remove("unread");
      if (appears) showNewest(log);
    }
  }

  // A workflow can post whatever the platform takes, and one such message must not stop the page.
  #message(chat, message) {
    try {
      return this.#scripts[chat.platform][chat.function](message, this.#play);
    } catch {
      return el("p.bubble", {}, say("This page cannot draw this message."), message.text && `\n${message.text}`);
    }
  }
}
