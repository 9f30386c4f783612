// Draws Markdown, which a simulator has read in its platform's dialect and sends as a tree.

import { el } from "./dom.js";

export function markdownNode({ type, tag, text, attrs, children }) {
  const inner = children.map(markdownNode);
  switch (type) {
    case "text":
      return text;
    case "mention":
      return el("span.mention", {}, text);
    case "softbreak":
      return el("br");
    case "html_inline":
    case "html_block":
      return "";
    case "fence":
    case "code_block":
      return el("pre", {}, text.trimEnd());
    case "heading":
      return el("h3", {}, inner);
    case "link":
    case "image":
      return el("span.link", { title: attrs.href ?? attrs.src }, inner);
    case "table":
      return el("div.table", { tabIndex: 0 }, el("table", {}, inner));
    case "th":
    case "td":
      return el(`${tag}.${attrs.style?.split(":")[1] ?? "left"}`, {}, inner);
    default:
      return el(tag || "span", { start: attrs.start ?? 1 }, text, inner);
  }
}
