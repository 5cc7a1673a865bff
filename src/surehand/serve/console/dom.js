// The only way that the console makes elements. A child that is not a node becomes text, never markup.

/** `h("a.button.primary", { href, onclick }, "text")`. Attributes and children that are null or false are left out. */
export const h = (name, ...rest) => make("http://www.w3.org/1999/xhtml", name, rest);
export const svg = (name, ...rest) => make("http://www.w3.org/2000/svg", name, rest);

export function fill(parent, ...children) {
  parent.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return parent;
}

let count = 0;
export const newId = () => `e${++count}`;

function make(namespace, name, rest) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElementNS(namespace, tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, rest);
}
