// Every request that the page makes, and the copies of games that let it outlive the server.
import { clearProblem, recall, remember } from "./page.js";

// ---- Requests

export const NO_ANSWER = 0;
export const NOT_FOUND = 404;
export const OUT_OF_DATE = 409;

/** How long to wait between two requests about an agent that is thinking. */
export const POLL_MS = 300;

const QUICK_SECONDS = 8;
const SLOW_SECONDS = 120; // For an analysis, or the engine's first compile.

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

let openRequests = 0;

function countRequests(change) {
  openRequests += change;
  document.body.classList.toggle("waiting", openRequests > 0);
}

async function request(path, options, seconds) {
  const timeOut = new AbortController();
  const timer = setTimeout(() => timeOut.abort(), 1000 * seconds);
  let response, answer;
  countRequests(1);
  try {
    response = await fetch(`api/${path}`, { ...options, signal: timeOut.signal });
    answer = await response.json();
  } catch {
    if (response?.ok) throw new ApiError("the server's answer was cut off", NO_ANSWER);
    if (!response)
      throw new ApiError("the server does not answer. Is `ludo play` still running?", NO_ANSWER);
  } finally {
    clearTimeout(timer);
    countRequests(-1);
  }
  if (!response.ok)
    throw new ApiError(answer?.error ?? `the server answered ${response.status}`, response.status);
  clearProblem(NO_ANSWER);
  return answer;
}

const POST = { method: "POST", headers: { "Content-Type": "application/json" } };

const get = (path, seconds) => request(path, {}, seconds);

const post = (path, fields, seconds) =>
  request(path, { ...POST, body: JSON.stringify(fields) }, seconds);

export const api = {
  setup: () => get("setup", SLOW_SECONDS),
  form: (rules, changes) => post("forms", { rules, changes }, SLOW_SECONDS),
  open: (rules, seats) => post("games", { rules, seats }, SLOW_SECONDS),
  carryOn: ({ id, record, seats, die }) =>
    post("continuations", { id, record, seats, die }, SLOW_SECONDS),
  view: (id) => get(`games/${id}`, QUICK_SECONDS),
  news: (id, rolls) => get(`games/${id}?after=${rolls}`, QUICK_SECONDS),
  act: (id, step, piece) => post(`games/${id}/actions`, { step, piece }, QUICK_SECONDS),
  stop: (id, step) => post(`games/${id}/stop`, { step }, SLOW_SECONDS),
  hint: (id, step) => get(`games/${id}/hint?step=${step}`, SLOW_SECONDS),
  replay: (savedGame) => request("replays", { ...POST, body: savedGame }, SLOW_SECONDS),
};

// ---- Copies of games
// A copy has the game's `id`, `step`, `record`, `seats`, any waiting `die`, a `title` and `isOver`.

const GAMES_KEPT = 12;

// A game that only computers play is not worth keeping once its tab has closed.
const storageFor = (seats) => (seats.includes("human") ? "localStorage" : "sessionStorage");

const storedGames = (storage) => recall("games", [], storage).filter((game) => game?.id);

const isInPlay = ({ step, isOver }) => step > 0 && !isOver;

/** Another tab, or this one before a restart, may hold an older copy of the same game. */
const furthest = (...copies) =>
  copies.filter(Boolean).sort((a, b) => (b.step ?? 0) - (a.step ?? 0))[0];

/** The saved game as text, from an earlier record of it and every turn since the start. */
export function recordOf(record, turns) {
  const rolls = turns.map(({ die, piece }) => ({ die, piece }));
  return JSON.stringify({ ...JSON.parse(record), turns: rolls });
}

export const keptGame = (id) =>
  ["localStorage", "sessionStorage"].flatMap(storedGames).find((game) => game.id === id);

/** The games that a person has begun and not finished, the latest first. */
export const unfinishedGames = () => storedGames("localStorage").filter(isInPlay);

/** The unfinished game that one more with these seats would push out, if any. */
export const pushedOutBy = (seats) =>
  seats.includes("human") ? unfinishedGames()[GAMES_KEPT - 1] : undefined;

export function keepGame(game) {
  const storage = storageFor(game.seats);
  const others = storedGames(storage).filter(({ id }) => id !== game.id);
  others.sort((a, b) => isInPlay(b) - isInPlay(a));
  const games = [furthest(game, keptGame(game.id)), ...others];
  remember("games", games.slice(0, GAMES_KEPT), storage);
}

export function forgetGame(id) {
  const others = storedGames("localStorage").filter((game) => game.id !== id);
  remember("games", others);
}

/** The server's view of a game. If the server has lost it, or is behind, it is given the copy. */
export async function findGame(id, ownCopy) {
  const copy = furthest(ownCopy, keptGame(id));
  const view = await api.view(id).catch((error) => {
    if (error.status !== NOT_FOUND || !copy) throw error;
  });
  const isCopyAhead = view && copy && copy.step > view.step;
  if (view && !isCopyAhead) return view;
  await api.carryOn(copy);
  return api.view(id);
}
