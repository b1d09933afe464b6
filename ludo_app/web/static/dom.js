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

let toastTimer, complaintStatus;

/** Show a problem where it can be seen: in the open dialog, or else above the board. */
export function complain(message, status, seconds = 8) {
  withdrawComplaint();
  const place = document.querySelector("dialog[open] .problem") ?? $("toast");
  place.textContent = capitalised(message);
  complaintStatus = status;
  if (seconds < Infinity) toastTimer = setTimeout(() => $("toast").replaceChildren(), 1000 * seconds);
}

/** Take the problem away: any, or only one with this HTTP status. */
export function withdrawComplaint(status = complaintStatus) {
  if (status !== complaintStatus) return;
  clearTimeout(toastTimer);
  for (const place of document.querySelectorAll(".problem")) place.replaceChildren();
}

/** Say something that is no problem, until the function that this returns is called. */
export function inform(message) {
  const place = document.querySelector("dialog[open] .notice") ?? $("notice");
  const text = place.appendChild(html("span", {}, message));
  place.replaceChildren(text);
  return () => text.remove();
}

export const isDialogOpen = () => Boolean(document.querySelector("dialog[open]"));

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
}

export function openDialog(dialog) {
  dialog.querySelector(".problem")?.replaceChildren();
  if (dialog.open) return;
  closeDialogs();
  dialog.showModal();
  dialog.querySelector(".content").scrollTop = 0;
}

/** A pointer's place in an SVG element's own units. */
export const pointIn = (element, { clientX, clientY }) =>
  new DOMPoint(clientX, clientY).matrixTransform(element.getScreenCTM().inverse());

/** Call `handlers[event.key]`, unless the key is meant for a dialog or the focused control. */
export function onKeys(handlers, signal) {
  const listener = (event) => {
    const { target } = event;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const activates = key === " " || key === "Enter";
    if (!Object.hasOwn(handlers, key) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (isDialogOpen()) return;
    // A dialog that has just closed keeps the focus until the page is next drawn.
    const isControl = (kinds) => target.matches(kinds) && !target.closest("dialog");
    if (activates ? isControl("button, summary") : key.length > 1 && isControl("input, select")) return;
    event.preventDefault();
    if (!event.repeat || key.startsWith("Arrow")) handlers[key](event);
  };
  document.addEventListener("keydown", listener, { signal });
}
