// The second half of a double tap must not land on whatever the first half has made appear.

const DOUBLE_TAP_MS = 500;
const DOUBLE_TAP_PIXELS = 24;

let lastTap = null;
// A key that presses a button also clicks it, but with no `detail`.
document.addEventListener("click", (event) => event.detail && (lastTap = event), true);

/** A test of whether a later tap is the second half of the one that has just been made. */
export function repeatsLastTap() {
  const first = lastTap;
  return ({ timeStamp, clientX, clientY }) =>
    first !== null &&
    timeStamp - first.timeStamp < DOUBLE_TAP_MS &&
    Math.hypot(clientX - first.clientX, clientY - first.clientY) < DOUBLE_TAP_PIXELS;
}

/** Keep taps off each new control that is under the finger, until a double tap would be over. */
export function holdBack(...controls) {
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
