// The page's own copy of each game, so that it can always save, and outlive the server.
// A copy has the game's `id`, `step`, `record`, `seats`, any waiting `die`, a `title` and `isOver`.
import { api, GONE } from "./api.js";
import { recall, remember } from "./memory.js";

const GAMES_KEPT = 12;

// A game that only computers play is not worth keeping once its tab has closed.
const storageFor = (seats) => (seats.includes("human") ? "localStorage" : "sessionStorage");

const stored = (storage) => recall("games", [], storage).filter((game) => game?.id);

const isInPlay = ({ step, isOver }) => step > 0 && !isOver;

/** Another tab, or this one before a restart, may hold an older copy of the same game. */
const furthest = (...copies) =>
  copies.filter(Boolean).sort((a, b) => (b.step ?? 0) - (a.step ?? 0))[0];

/** The saved game as text, from the server's last one and every turn since the start. */
export function recordOf(record, turns) {
  const rolls = turns.map(({ die, piece }) => ({ die, piece }));
  return JSON.stringify({ ...JSON.parse(record), turns: rolls });
}

export const keptGame = (id) =>
  ["localStorage", "sessionStorage"].flatMap(stored).find((game) => game.id === id);

/** The games that a person has begun and not finished, the latest first. */
export const unfinishedGames = () => stored("localStorage").filter(isInPlay);

/** The unfinished game that one more with these seats would push out, if any. */
export const pushedOutBy = (seats) =>
  seats.includes("human") ? unfinishedGames()[GAMES_KEPT - 1] : undefined;

export function keep(game) {
  const storage = storageFor(game.seats);
  const others = stored(storage).filter(({ id }) => id !== game.id);
  others.sort((a, b) => isInPlay(b) - isInPlay(a));
  remember("games", [furthest(game, keptGame(game.id)), ...others].slice(0, GAMES_KEPT), storage);
}

export const forget = (id) =>
  remember("games", stored("localStorage").filter((game) => game.id !== id));

/** The server's view of a game. If the server has lost it, or is behind, it is given the copy. */
export async function findGame(id, ownCopy) {
  const copy = furthest(ownCopy, keptGame(id));
  const view = await api.view(id).catch((error) => {
    if (error.status !== GONE || !copy) throw error;
  });
  if (view && !(copy?.step > view.step)) return view;
  await api.carryOn(copy);
  return api.view(id);
}
