// A person's choice of move, by tap or by key, with Auto and Hint.
import { $, complain, onKeys } from "./dom.js";
import { describe, distinct, Offer } from "./offer.js";
import { rest, until } from "./pace.js";
import { showPolicies } from "./panel.js";

const isOn = (id) => $(id).getAttribute("aria-pressed") === "true";

/** Resolves to the piece. `state` is the server's, and `getHint()` asks it for a hint. */
export const chooseMove = (board, state, { announce, getHint }, turnSignal) =>
  until(turnSignal, (done, signal) => {
    const { die, moves, stuck } = state;
    const onMove = (move) => move && done(move.piece);
    const onPick = (move) => announce(`Play the ${die}: ${describe(move).toLowerCase()}`);
    const onDoubt = (piece, meant) =>
      announce(
        piece === null
          ? `Which move: ${meant.map((move) => `piece ${move.piece + 1}`).join(" or ")}?`
          : `Piece ${piece + 1} cannot move: ${stuck[piece]}`,
      );
    const offer = new Offer(board, moves, signal, { onPick, onMove, onDoubt });
    offer.pick(moves[0].piece);

    const [previous, next] = [() => offer.pickNext(-1), () => offer.pickNext(1)];
    const keys = { ArrowLeft: previous, ArrowUp: previous, ArrowRight: next, ArrowDown: next };
    board.pieces[offer.colour].forEach((_, piece) => (keys[piece + 1] = () => offer.pick(piece)));
    onKeys({ ...keys, Enter: () => onMove(offer.picked) }, signal);
    wireAids(offer, getHint, onMove, signal);
  });

function wireAids(offer, getHint, onMove, signal) {
  const lone = distinct(offer.moves).length === 1;
  const playLoneMove = async () => {
    if (!lone || !isOn("auto")) return;
    await rest(350, signal).catch(() => {});
    if (isOn("auto")) onMove(offer.picked ?? offer.moves[0]);
  };
  const showHint = async () => {
    const failed = (error) => void (signal.aborted || complain(error.message, error.status));
    const answer = isOn("hint") ? await getHint().catch(failed) : null;
    if (signal.aborted) return;
    const hint = isOn("hint") ? answer : null;
    offer.showHint(hint);
    showPolicies(offer.colour, hint?.policies);
  };
  $("auto").addEventListener("click", playLoneMove, { signal });
  $("hint").addEventListener("click", showHint, { signal });
  signal.addEventListener("abort", () => showPolicies());
  playLoneMove();
  if (!(lone && isOn("auto"))) showHint();
}
