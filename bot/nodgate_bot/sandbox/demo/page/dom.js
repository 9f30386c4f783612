// Strings only ever become text nodes here, so nothing that a visitor types can turn into markup.

export const byId = (id) => document.getElementById(id);

export function el(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  node.append(...children.flat().filter(Boolean));
  return node;
}

/** A link to the console, under this page's own host name, which is where its cookie is. */
export function consoleAddress(address) {
  return Object.assign(new URL(address), { hostname: location.hostname }).href;
}

const drawn = new WeakMap();

/** Redraws only the items that changed, so that focus, selection and scrolling survive. True if the last one did. */
export function sync(container, items, draw) {
  const before = drawn.get(container) ?? new Map();
  const after = new Map();
  for (const item of items) {
    const look = JSON.stringify(item);
    const old = before.get(item.id);
    after.set(item.id, old?.look === look ? old : { look, node: draw(item) });
  }
  drawn.set(container, after);
  const hadFocus = container.contains(document.activeElement);
  const nodes = [...after.values()].map(({ node }) => node);
  const added = nodes.filter((node) => !node.isConnected);
  for (const child of [...container.children]) if (!nodes.includes(child)) child.remove();
  for (const node of added) container.insertBefore(node, container.children[nodes.indexOf(node)] ?? null);
  if (hadFocus && !container.contains(document.activeElement)) container.focus({ preventScroll: true });
  return added.includes(nodes.at(-1));
}

/** A chat: it follows its newest message. True if there is a new one. */
export function feed(container, messages, draw) {
  const hasNews = sync(container, messages, draw);
  if (hasNews) showNewest(container);
  for (const image of container.querySelectorAll("img")) image.onload = () => showNewest(container);
  return hasNews;
}

/** Scrolls as far as the newest message's first line allows. */
export function showNewest(container) {
  const newest = container.lastElementChild;
  if (newest) container.scrollTop += newest.getBoundingClientRect().top - container.getBoundingClientRect().top;
}
