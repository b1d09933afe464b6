// Every request that the page makes.
import { withdrawComplaint } from "./dom.js";

export const [SILENT, GONE, STALE] = [0, 404, 409];

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

let pending = 0;

// An analysis, or the engine's first compile, can take seconds.
const countRequests = (change) =>
  document.body.classList.toggle("waiting", (pending += change) > 0);

async function request(path, body, seconds) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body };
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), 1000 * seconds);
  let response, answer;
  countRequests(1);
  try {
    const options = { ...(body === undefined ? {} : post), signal: patience.signal };
    response = await fetch(`api/${path}`, options);
    answer = await response.json();
  } catch {
    if (response?.ok) throw new ApiError("the server's answer was cut off", SILENT);
    if (!response)
      throw new ApiError("the server does not answer. Is `ludo play` still running?", SILENT);
  } finally {
    clearTimeout(timer);
    countRequests(-1);
  }
  if (!response.ok)
    throw new ApiError(answer?.error ?? `the server answered ${response.status}`, response.status);
  withdrawComplaint(SILENT);
  return answer;
}

const [QUICK, SLOW] = [8, 120];

export const api = {
  setup: () => request("setup", undefined, SLOW),
  form: (rules, changes) => request("forms", JSON.stringify({ rules, changes }), SLOW),
  open: (rules, seats) => request("games", JSON.stringify({ rules, seats }), SLOW),
  carryOn: ({ id, record, seats, die }) =>
    request("continuations", JSON.stringify({ id, record, seats, die }), SLOW),
  view: (id) => request(`games/${id}`, undefined, QUICK),
  news: (id, rolls) => request(`games/${id}?after=${rolls}`, undefined, QUICK),
  act: (id, step, piece) => request(`games/${id}/actions`, JSON.stringify({ step, piece }), QUICK),
  hint: (id, step) => request(`games/${id}/hint?step=${step}`, undefined, SLOW),
  replay: (saved) => request("replays", saved, SLOW),
};
