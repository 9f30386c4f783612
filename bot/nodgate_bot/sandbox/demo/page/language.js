// The page's language: the one in its address, or else the browser's. Each has a gateway of its own.

import { byId, el } from "./dom.js";

const languages = await (await fetch("/languages")).json();
const wanted = [new URLSearchParams(location.search).get("language"), ...navigator.languages.map((tag) => tag.split("-")[0])];

export const language = wanted.find((each) => Object.hasOwn(languages, each)) ?? "en";

let texts = {};

export const say = (english) => texts[english] ?? english;

export function speak(translations) {
  texts = translations;
  document.documentElement.lang = language;
  const walker = document.createTreeWalker(document.documentElement, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    node.data = node.data.replace(node.data.trim(), say);
  }
  for (const name of ["aria-label", "placeholder", "data-empty"]) {
    for (const node of document.querySelectorAll(`[${name}]`)) node.setAttribute(name, say(node.getAttribute(name)));
  }
  const others = Object.entries(languages).filter(([code]) => code !== language);
  byId("languages").append(...others.map(([code, name]) => el("a", { href: `?language=${code}`, lang: code }, name)));
}
