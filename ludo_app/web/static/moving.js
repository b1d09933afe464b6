// A person's choice of move, by tap or by key, with Auto and Hint.
import { api } from "./api.js";
import { $, complain, onKeys } from "./dom.js";
import { describe, Offer } from "./offer.js";
import { rest, until } from "./pace.js";

const DOUBLE_TAP_MS = 500;
const DOUBLE_TAP_PIXELS = 16;

const isOn = (id) => $(id).getAttribute("aria-pressed") === "true";

/** Resolves to the piece. `turn` is the server's state, with the game's `id` and any `rollTap`. */
export const chooseMove = (board, turn, announce, turnSignal) =>
  until(turnSignal, (done, signal) => {
    const { die, moves, stuck, rollTap } = turn;
    const onMove = (move) => move && done(move.piece);
    const onPick = (move) => announce(`Play the ${die}: ${describe(move).toLowerCase()}`);
    const onDoubt = (piece, meant) =>
      announce(
        piece === null
          ? `Which move: ${meant.map((move) => `piece ${move.piece + 1}`).join(" or ")}?`
          : `Piece ${piece + 1} cannot move: ${stuck[piece]}`,
      );
    // The second half of a double tap on Roll must not land on what has appeared under it.
    const ignores = ({ timeStamp, clientX, clientY }) =>
      rollTap &&
      timeStamp - rollTap.timeStamp < DOUBLE_TAP_MS &&
      Math.hypot(clientX - rollTap.clientX, clientY - rollTap.clientY) < DOUBLE_TAP_PIXELS;
    const offer = new Offer(board, moves, signal, { onPick, onMove, onDoubt, ignores });
    if (rollTap?.detail && rollTap.target.matches("button"))
      holdBack(offer.buttons, rollTap.timeStamp + DOUBLE_TAP_MS - performance.now());
    offer.pick(moves[0].piece);

    const [previous, next] = [() => offer.pickNext(-1), () => offer.pickNext(1)];
    const keys = { ArrowLeft: previous, ArrowUp: previous, ArrowRight: next, ArrowDown: next };
    board.pieces[offer.colour].forEach((_, piece) => (keys[piece + 1] = () => offer.pick(piece)));
    onKeys({ ...keys, Enter: () => onMove(offer.picked) }, signal);
    wireAids(offer, turn, onMove, signal);
  });

function holdBack(buttons, ms) {
  if (ms <= 0) return;
  for (const button of buttons) button.disabled = true;
  setTimeout(() => buttons.forEach((button) => (button.disabled = false)), ms);
}

function wireAids(offer, { id, moves, step }, onMove, signal) {
  const lone = moves.every(({ outcome }) => outcome === moves[0].outcome);
  const playLoneMove = async () => {
    if (!lone || !isOn("auto")) return;
    await rest(350, signal).catch(() => {});
    if (isOn("auto")) onMove(offer.picked ?? moves[0]);
  };
  const showHint = async () => {
    const failed = (error) => signal.aborted || complain(error.message, error.status);
    const hint = isOn("hint") && (await api.hint(id).catch(failed));
    if (!signal.aborted)
      offer.showChances(isOn("hint") && hint?.step === step ? hint.chances : null);
  };
  $("auto").addEventListener("click", playLoneMove, { signal });
  $("hint").addEventListener("click", showHint, { signal });
  playLoneMove();
  if (!(lone && isOn("auto"))) showHint();
}
