// A pane for each chat platform.
//
// A platform's script, NAME.js, exports the functions that draw its messages. It may also export `addExtras`, which adds
// whatever its app has beside the chats, and returns `draw` for each new screen and `close` for what covers the page.

import { Chats } from "./chats.js";
import { el } from "./dom.js";

const COLUMNS = 2;

/** Each platform's module, once its styles are in too. */
export async function loadScripts(platforms) {
  const load = async (platform) => {
    const styles = el("link", { rel: "stylesheet", href: `/page/${platform}.css` });
    const styled = new Promise((resolve) => (styles.onload = styles.onerror = resolve));
    document.head.append(styles);
    const [script] = await Promise.all([import(`./${platform}.js`), styled]);
    return [platform, script];
  };
  return Object.fromEntries(await Promise.all(platforms.map(load)));
}

/** The `chats` and `extras` of each, by platform. */
export function addPanes(panes, scripts, play) {
  const sharing = panes.length > COLUMNS ? panes.slice(0, 1 - COLUMNS) : [];
  document.body.style.setProperty("--others", Math.min(panes.length, COLUMNS) || 1);
  const add = (pane) => {
    const { platform, label, isPhone, own, empty } = pane;
    const root = el("div.chats", { id: platform });
    Object.assign(root.dataset, { own, empty });
    const frame = el(`div.${isPhone ? "phone" : "window"}.${platform}`, {}, root);
    const switcher = sharing.includes(pane) && el("div.switcher", {}, sharing.map((each) => tab(each, "brings", each === pane)));
    const section = el("section.screen", { ariaLabel: label }, el("header", {}, el("h2", {}, label), switcher, el("span.viewer")), frame);
    section.dataset.part = platform;
    section.classList.toggle("behind", sharing.indexOf(pane) > 0);
    document.querySelector('[data-part="inbox"]').before(section);
    document.querySelector('[data-shows="inbox"]').before(tab(pane, "shows", false));
    const chats = new Chats(root, scripts, play);
    return [platform, { chats, extras: scripts[platform].addExtras?.({ frame, chats, play }) }];
  };
  return new Map(panes.map(add));
}

function tab({ platform, label }, verb, isPressed) {
  const button = el("button", { ariaPressed: String(isPressed) }, label);
  button.dataset[verb] = platform;
  return button;
}
