// What every part of the page uses: elements, messages, keys, storage, waiting and double taps.

// ---- Elements. Strings always become text nodes. Only the server's own artwork is markup.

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

/** A pointer's place in an SVG element's own units. */
export const pointIn = (element, { clientX, clientY }) =>
  new DOMPoint(clientX, clientY).matrixTransform(element.getScreenCTM().inverse());

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const percent = (chance, digits = 0) => `${(100 * chance).toFixed(digits)}%`;

export const clamp = (number, low, high) => Math.min(Math.max(number, low), high);

// ---- Artwork

/** The drawings and coordinates that Python sends. It is filled before anything is drawn. */
export const art = {};

export const emblem = (colour) => icon(art.colours[colour].emblem);

export const emblems = (colours) => html("span", { class: "emblems" }, ...colours.map(emblem));

export const colourNames = (colours) => capitalised(colours.join(" and "));

/** Set an element's `--paint` to a player's colour, for the style sheet to use. */
export function withPaint(element, colour) {
  element.style.setProperty("--paint", colour ? art.colours[colour].paint : null);
  return element;
}

// ---- Messages and dialogs

const PROBLEM_MS = 8000;

let problemTimer, problemStatus;

/** Show a problem in the open dialog, or else for a while above the board. */
export function showProblem(message, httpStatus) {
  clearProblem();
  const place = document.querySelector("dialog[open] .problem") ?? $("toast");
  place.textContent = capitalised(message);
  problemStatus = httpStatus;
  problemTimer = setTimeout(() => $("toast").replaceChildren(), PROBLEM_MS);
}

/** Take the problem away: any, or only one with this HTTP status. */
export function clearProblem(httpStatus = problemStatus) {
  if (httpStatus !== problemStatus) return;
  clearTimeout(problemTimer);
  for (const place of document.querySelectorAll(".problem")) place.replaceChildren();
}

/** Show a message that is no problem, until the function that this returns is called. */
export function showNotice(message) {
  const place = document.querySelector("dialog[open] .notice") ?? $("notice");
  const text = html("span", {}, message);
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

// ---- Keys and switches

/** A menu keeps every key for itself, and a button keeps the keys that press it. */
function isForFocusedControl(key, focused) {
  // A dialog that has just closed keeps the focus until the page is next drawn.
  if (focused.closest("dialog")) return false;
  if (focused.closest("select")) return true;
  return focused.matches("button") && (key === " " || key === "Enter");
}

/** Call `handlers[event.key]`, unless the key is meant for a dialog or the focused control. */
export function onKeys(handlers, signal) {
  const listener = (event) => {
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    if (!Object.hasOwn(handlers, key) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (isDialogOpen() || isForFocusedControl(key, event.target)) return;
    event.preventDefault(); // This also keeps a focused slider from acting on the key.
    if (!event.repeat || key.startsWith("Arrow")) handlers[key](event);
  };
  document.addEventListener("keydown", listener, { signal });
}

/** Whether the switch "auto" or "hint" is on. */
export const isOn = (id) => $(id).getAttribute("aria-pressed") === "true";

// ---- Storage. Where the browser refuses it, the page works on without it.

const PREFIX = "ludo.v1.";

export function recall(key, fallback, storage = "localStorage") {
  try {
    const value = JSON.parse(window[storage].getItem(PREFIX + key));
    return value?.constructor === fallback.constructor ? value : fallback;
  } catch {
    return fallback;
  }
}

export function remember(key, value, storage = "localStorage") {
  try {
    window[storage].setItem(PREFIX + key, JSON.stringify(value));
  } catch {
    // Private windows and full disks end up here.
  }
}

/** Call `listener` whenever another tab remembers a new value for this key. */
export function onChangeInOtherTab(key, listener) {
  window.addEventListener("storage", (event) => event.key === PREFIX + key && listener());
}

// ---- Waiting. Every wait throws once its signal is aborted.

const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

const atChosenSpeed = (ms) => ms / Number($("speed").value);

/** Call `start(done, waitSignal)`, and wait for `done`. `waitSignal` aborts when the wait ends. */
export async function until(signal, start) {
  signal.throwIfAborted();
  const waiting = new AbortController();
  try {
    return await new Promise((resolve, reject) => {
      const abort = () => {
        waiting.abort(); // At once, so that its clean-up never touches what comes next.
        reject(signal.reason);
      };
      signal.addEventListener("abort", abort, { signal: waiting.signal });
      start(resolve, waiting.signal);
    });
  } finally {
    waiting.abort();
  }
}

export const sleep = (ms, signal) => until(signal, (done) => setTimeout(done, ms));

/** A wait that is part of the show, and so follows the chosen speed. */
export const delay = (ms, signal) => sleep(atChosenSpeed(ms), signal);

export async function animate(element, keyframes, ms, signal, easing = "linear") {
  if (reducedMotion.matches) return;
  const duration = atChosenSpeed(ms);
  const animation = element.animate(keyframes, { duration, easing, fill: "forwards" });
  try {
    await delay(ms, signal);
  } finally {
    animation.cancel();
  }
}

export function ignoreAbort(error) {
  if (error.name !== "AbortError") throw error;
}

// ---- Double taps. The second half must not land on what the first half has made appear.

const DOUBLE_TAP_MS = 500;
const DOUBLE_TAP_PIXELS = 24;

let lastTap = null;

function noteTap(event) {
  // A key that presses a button also clicks it, but with no `detail`.
  if (event.detail) lastTap = event;
}
document.addEventListener("click", noteTap, true);

/** A test of whether a later tap is the second half of the one that has just been made. */
export function repeatsLastTap() {
  const first = lastTap;
  return ({ timeStamp, clientX, clientY }) =>
    first !== null &&
    timeStamp - first.timeStamp < DOUBLE_TAP_MS &&
    Math.hypot(clientX - first.clientX, clientY - first.clientY) < DOUBLE_TAP_PIXELS;
}

/** Keep taps off each new control that is under the finger, until a double tap would be over. */
export function ignoreDoubleTapOn(...controls) {
  const ms = lastTap ? lastTap.timeStamp + DOUBLE_TAP_MS - performance.now() : 0;
  if (ms <= 0) return;
  const { clientX: x, clientY: y } = lastTap;
  for (const control of controls) {
    const { left, right, top, bottom } = control.getBoundingClientRect();
    if (Math.max(left - x, x - right, top - y, y - bottom) > DOUBLE_TAP_PIXELS) continue;
    control.classList.add("held");
    setTimeout(() => control.classList.remove("held"), ms);
  }
}
