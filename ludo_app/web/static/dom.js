// Building elements. Strings always become text nodes; only the server's own artwork is markup.

export const $ = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function drawing(artwork, attributes = {}) {
  const group = svg("g", attributes);
  group.innerHTML = artwork;
  return group;
}

export const icon = (artwork, attributes = {}) =>
  svg(
    "svg",
    { class: "emblem", viewBox: "-0.55 -0.55 1.1 1.1", "aria-hidden": true, ...attributes },
    drawing(artwork),
  );

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const percent = (chance, digits = 0) => `${(100 * chance).toFixed(digits)}%`;

let toastTimer;

/** Show a problem where it can be seen: in the open dialog, or else above the board. */
export function complain(message) {
  const place = document.querySelector("dialog[open] .problem") ?? $("toast");
  place.textContent = capitalised(message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("toast").replaceChildren(), 8000);
}

export function openDialog(dialog) {
  dialog.querySelector(".problem")?.replaceChildren();
  if (!dialog.open) dialog.showModal();
}

/** Call `handlers[event.key]`, unless the key is meant for a dialog or the focused control. */
export function onKeys(handlers, signal) {
  const listener = (event) => {
    const { key, target } = event;
    const activates = key === " " || key === "Enter";
    if (!Object.hasOwn(handlers, key) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (document.querySelector("dialog[open]") || target.matches("select")) return;
    if (target.matches(activates ? "button" : "input")) return;
    event.preventDefault();
    if (!(activates && event.repeat)) handlers[key]();
  };
  document.addEventListener("keydown", listener, { signal });
}
