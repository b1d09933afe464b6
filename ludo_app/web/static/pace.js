// Time. Every wait follows the chosen speed, and throws once its signal is aborted.
import { $ } from "./dom.js";

const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

const scaled = (ms) => ms / Number($("speed").value);

/** Wait until `start` calls the function it is given. Its own signal ends with the wait. */
export async function until(signal, start) {
  signal.throwIfAborted();
  const waiting = new AbortController();
  try {
    return await new Promise((resolve, reject) => {
      const abort = () => {
        waiting.abort(); // At once, so that its clearing up never touches what comes next.
        reject(signal.reason);
      };
      signal.addEventListener("abort", abort, { signal: waiting.signal });
      start(resolve, waiting.signal);
    });
  } finally {
    waiting.abort();
  }
}

export const rest = (ms, signal) => until(signal, (done) => setTimeout(done, scaled(ms)));

export async function animate(element, keyframes, ms, signal, easing = "linear") {
  if (reducedMotion.matches) return;
  const animation = element.animate(keyframes, { duration: scaled(ms), easing, fill: "forwards" });
  try {
    await rest(ms, signal);
  } finally {
    animation.cancel();
  }
}

export function ignoreAbort(error) {
  if (error.name !== "AbortError") throw error;
}
