// Every request that the page makes.

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

let pending = 0;

// A slow agent, or the engine's first compile, can take seconds.
const countRequests = (change) =>
  document.body.classList.toggle("waiting", (pending += change) > 0);

async function request(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body };
  countRequests(1);
  const response = await fetch(`api/${path}`, body === undefined ? {} : post).catch(() => null);
  countRequests(-1);
  if (!response) throw new ApiError("the server does not answer. Is `ludo play` still running?", 0);
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new ApiError(answer.error ?? `the server answered ${response.status}`, response.status);
}

const json = async (path, body) => (await request(path, body)).json();

export const api = {
  setup: () => json("setup"),
  open: (rules, seats) => json("games", JSON.stringify({ rules, seats })),
  view: (id) => json(`games/${id}`),
  act: (id, step, piece) => json(`games/${id}/actions`, JSON.stringify({ step, piece })),
  hint: (id) => json(`games/${id}/hint`),
  record: async (id) => (await request(`games/${id}/record`)).text(),
  replay: (saved) => json("replays", saved),
};
