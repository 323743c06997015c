// Ids, titles and messages come from strangers. They reach the page only through `append`,
// which makes text nodes of strings.

export const $ = (selector) => document.querySelector(selector);

export function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child != null));
  return node;
}

export const empty = (text, tag = "li") => el(tag, { className: "empty" }, text);

const drawn = new WeakMap();

/** Redraws only if `data` has changed, so that a poll takes away neither focus nor a click. */
export function draw(node, data, children) {
  const fingerprint = JSON.stringify(data);
  if (drawn.get(node) === fingerprint) return;
  drawn.set(node, fingerprint);
  node.replaceChildren(...children());
}

export const whole = (number) => Math.round(number).toLocaleString("en");

const COLOURS = ["#6366f1", "#0ea5e9", "#14b8a6", "#f59e0b", "#ec4899", "#84cc16", "#94a3b8"];
let models = [];

export function setModels(names) {
  models = names;
}

export const defaultModel = () => models[0];

export const colourOf = (model) => COLOURS[Math.max(models.indexOf(model), 0) % COLOURS.length];

export function coloured(node, model) {
  node.style.setProperty("--colour", colourOf(model));
  return node;
}
