// The page's own copy of each game, so that it can always save, and outlive the server.
import { recall, remember } from "./memory.js";

const GAMES_KEPT = 12;

// A game that only computers play is not worth keeping once its tab has closed.
const storageFor = (seats) => (seats.includes("human") ? "localStorage" : "sessionStorage");

/** The saved game as text, from the server's last one and every turn since the start. */
export function recordOf(record, turns) {
  const rolls = turns.map(({ die, piece }) => ({ die, piece }));
  return JSON.stringify({ ...JSON.parse(record), turns: rolls });
}

export const keptGame = (id) =>
  ["localStorage", "sessionStorage"]
    .flatMap((storage) => recall("games", [], storage))
    .find((game) => game?.id === id || game?.formerIds?.includes(id));

/** `game` has an `id`, its `record`, its `seats`, any waiting `die`, and `formerIds`. */
export function keep(game) {
  const storage = storageFor(game.seats);
  const isSame = (other) => other?.id === game.id || game.formerIds.includes(other?.id);
  const others = recall("games", [], storage).filter((other) => !isSame(other));
  remember("games", [game, ...others].slice(0, GAMES_KEPT), storage);
}
