// Makes elements. A string always becomes a text node, so nothing that a user wrote is ever read as markup.

/** h("a.button.primary", { href, onclick }, "Go"). The attributes are optional, and absent children are skipped. */
export function h(selector, ...rest) {
  return build((tag) => document.createElement(tag), selector, rest);
}

export function svg(selector, ...rest) {
  return build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, rest);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** A user's name for something. Its writing direction stays inside it, and it may wrap at an underscore. */
export const named = (name) =>
  h(
    "bdi.name",
    name.split(/(?<=_)/).map((part, at) => [at > 0 && h("wbr"), part]),
  );

export const withCommas = (items) => items.map((item, at) => [at > 0 && ", ", item]);

function build(create, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (value === false || value === undefined || value === null) continue;
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key.startsWith("--")) element.style.setProperty(key, value);
    else element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}
