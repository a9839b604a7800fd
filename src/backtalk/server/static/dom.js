// Building DOM elements. Strings always become text nodes, never HTML.

export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

export const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export const button = (label, onclick, kind) => h("button", { type: "button", class: kind, onclick }, label);

export const byId = (id) => document.getElementById(id);

/** The language and direction of "source" or "target" text. */
export function language(side) {
  return { lang: document.body.dataset[`${side}Lang`], dir: document.body.dataset[`${side}Dir`] };
}

export function text(side, content, tag = "p") {
  return h(tag, { class: "text", ...language(side) }, content);
}

export const captioned = (caption, ...content) => h("div", { class: "stack tight" }, h("span", { class: "caption" }, caption), content);

/** Render a server message, with text in backticks shown as code. */
export const withCode = (message) => message.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));

export function tell(message, tone = "bad") {
  const notice = byId("message");
  const content = h("p", {}, withCode(message ?? ""));
  // A screen reader announces each change, even one to the same words.
  if (notice.textContent !== content.textContent) notice.replaceChildren(...content.childNodes);
  notice.className = `notice ${tone}`;
  notice.hidden = !message;
}
