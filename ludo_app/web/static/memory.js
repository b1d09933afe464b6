// What the browser keeps. Where storage is refused, the page works on without it.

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
