// A file in a chat: a picture, or a row that saves it.

import { el } from "./dom.js";

export function attachment({ name, size, url, image }) {
  if (image) return el("img.picture", { src: url, alt: name });
  const weight = size < 1000 ? `${size} B` : `${Math.round(size / 1000)} kB`;
  return el("a.file", { href: url, download: name }, el("b", {}, name), el("small", {}, weight));
}
