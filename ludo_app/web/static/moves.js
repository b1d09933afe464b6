// A person's choice of move, by tap or by key, with Auto and Hint.
import { boardText, placed } from "./board.js";
import { $, art, delay, drawing, html, icon, ignoreAbort, ignoreDoubleTapOn } from "./page.js";
import { isOn, onKeys, percent, pointIn, repeatsLastTap, showProblem } from "./page.js";
import { sleep, svg, until } from "./page.js";
import { showPolicies } from "./panel.js";
import { ApiError, POLL_MS } from "./server.js";

/**
 * Wait for the person to choose, and return the piece. `state` is the server's. `game` has the
 * functions `announce(text)`, `getHint()`, `stopHint()` and `isAutoOn()`.
 */
export const chooseMove = (board, state, game, turnSignal) =>
  until(turnSignal, (done, signal) => {
    const { die, moves, stuck } = state;
    const { announce } = game;
    const onMove = (move) => move && done(move.piece);
    const onPick = (move) => announce(`Play the ${die}: ${describeMove(move).toLowerCase()}`);
    const onUnclear = (piece, meant) =>
      announce(
        piece === null
          ? `Which move: ${meant.map((move) => `piece ${move.piece + 1}`).join(" or ")}?`
          : `Piece ${piece + 1} cannot move: ${stuck[piece]}`,
      );
    const picker = new MovePicker(board, moves, signal, { onPick, onMove, onUnclear });
    picker.pick(moves[0].piece);

    const previous = () => picker.pickNext(-1);
    const next = () => picker.pickNext(1);
    const keys = { ArrowLeft: previous, ArrowUp: previous, ArrowRight: next, ArrowDown: next };
    for (const piece of board.pieces[picker.colour].keys())
      keys[piece + 1] = () => picker.pick(piece);
    onKeys({ ...keys, Enter: () => onMove(picker.picked) }, signal);

    const playLoneMove = async () => {
      if (distinctMoves(moves).length > 1 || !game.isAutoOn()) return;
      await delay(350, signal);
      if (game.isAutoOn()) onMove(picker.picked ?? moves[0]);
    };
    $("auto").addEventListener("change", () => playLoneMove().catch(ignoreAbort), { signal });
    playLoneMove().catch(ignoreAbort);

    const updateHint = hintUpdater(picker, game, signal);
    $("hint").addEventListener("change", updateHint, { signal });
    if (distinctMoves(moves).length > 1 || !game.isAutoOn()) updateHint();
  });

/** A function that shows the hint if Hint is on, and takes it away if not. */
function hintUpdater(picker, game, turnSignal) {
  let showing = new AbortController();
  const clear = () => {
    showing.abort();
    showPolicies();
  };
  turnSignal.addEventListener("abort", clear);
  return () => {
    clear();
    picker.showHint(null);
    showing = new AbortController();
    if (!isOn("hint")) return;
    const { signal } = showing;
    followHint(picker, game, signal).catch((error) => {
      if (!(error instanceof ApiError)) ignoreAbort(error);
      else if (!signal.aborted) showProblem(error.message, error.status);
    });
  };
}

/** Show the champion's hint at once, and each policy's probabilities when they come. */
async function followHint(picker, game, signal) {
  let shown;
  for (;;) {
    const hint = await game.getHint();
    signal.throwIfAborted();
    // Drawing the same again would replace the Stop button under the person's finger.
    if (JSON.stringify(hint) !== shown) {
      picker.showHint(hint);
      showPolicies(picker.colour, hint.policies, game.stopHint);
      shown = JSON.stringify(hint);
    }
    if (!hint.policies.some(({ isThinking }) => isThinking)) return;
    await sleep(POLL_MS, signal);
  }
}

// ---- The legal moves on show: glowing pieces, their rings, and a button for each in the bar

const describeMove = ({ piece, text }) => `Piece ${piece + 1} ${text}`;

/** Pieces that stand together make the same move, so the first of them stands for all. */
const distinctMoves = (moves) =>
  moves.filter((move, index) => index === moves.findIndex(({ start }) => start === move.start));

export class MovePicker {
  tags = [];
  picked = null;

  /**
   * It goes away when `signal` aborts. It calls `onPick(move)` and `onMove(move)`. After a tap or
   * a key that is no one move, it calls `onUnclear(piece, moves)` with the piece that cannot move,
   * or null, and the moves that may be meant.
   */
  constructor(board, moves, signal, { onPick, onMove, onUnclear }) {
    Object.assign(this, { board, moves, onPick, onMove, onUnclear, frame: board.frame });
    this.colour = board.frame.toMove;
    this.pieces = moves.map(({ piece }) => board.pieces[this.colour][piece]);
    const landings = new Map(moves.flatMap((move) => move.landings.map((at) => [String(at), at])));
    this.rings = [...landings].map(([key, at]) => {
      const arriving = moves.filter((move) => move.landings.some((each) => String(each) === key));
      return { arriving, element: this.#ring(at, arriving) };
    });
    board.rings.replaceChildren(...this.rings.map(({ element }) => element));
    this.buttons = moves.map((move) => this.#button(move));
    $("actions").replaceChildren(...this.buttons);
    ignoreDoubleTapOn(...this.buttons);
    this.#setMovable(true);
    const isRepeat = repeatsLastTap();
    const onTap = (tap) => {
      if (!isRepeat(tap)) this.#tapped(tap);
    };
    $("board").addEventListener("click", onTap, { signal });
    $("board").addEventListener("pointermove", (event) => this.#hover(event), { signal });
    signal.addEventListener("abort", () => this.#withdraw());
  }

  /** With `text`, it is an answer to "Which move?". Without, it is for the bar. */
  #button(move, text) {
    const picture = icon(art.colours[this.colour].pieces[move.piece]);
    const onfocus = () => {
      if (!text && this.picked) this.pick(move.piece);
    };
    const attributes = { class: "move", "aria-label": text ?? describeMove(move), onfocus };
    const onclick = () => this.onMove(move);
    return html("button", { ...attributes, onclick }, picture, html("span", {}, text ?? ""));
  }

  /** A ring around a piece of the mover's own says which piece would come there. */
  #ring([x, y], arriving) {
    const circles = ["under", "dots"].map((name) =>
      svg("circle", { class: name, r: 0.5, pathLength: 14 }),
    );
    const isTaken = this.frame.pieces[this.colour].some(
      ({ spot }) => Math.hypot(spot[0] - x, spot[1] - y) < 0.5,
    );
    const badge = [svg("circle", { r: 0.2 }), boardText(String(arriving[0].piece + 1), [0, 0], 0.32)];
    if (isTaken) circles.push(placed(svg("g", { class: "badge" }, ...badge), [0.36, -0.36]));
    const kind = arriving.every(({ isRepelled }) => isRepelled) ? "ring repels" : "ring";
    return placed(svg("g", { class: kind, "aria-hidden": true }, ...circles), [x, y]);
  }

  #setMovable(movable) {
    for (const piece of this.pieces) {
      piece.classList.toggle("movable", movable);
      piece.classList.remove("picked");
      piece.setAttribute("role", movable ? "button" : "img");
      if (movable) this.board.pieceLayer.append(piece);
    }
  }

  #withdraw() {
    this.#setMovable(false);
    $("board").classList.remove("pointing");
    const { underlay, rings, overlay } = this.board;
    for (const layer of [underlay, rings, overlay, $("actions"), $("choice")])
      layer.replaceChildren();
  }

  /** Pick a piece by its number. If it cannot move, nothing is picked. */
  pick(piece) {
    const move = this.moves.find((each) => each.piece === piece);
    if (!move) return this.#askWhichMove(piece, []);
    if (move === this.picked) return;
    this.#highlight(move);
    this.board.pieceLayer.append(this.board.pieces[this.colour][piece]);
    if (this.buttons.includes(document.activeElement))
      this.buttons[this.moves.indexOf(move)].focus();
    this.onPick(move);
  }

  #highlight(move) {
    this.picked = move;
    $("choice").replaceChildren();
    this.board.underlay.replaceChildren(drawing(move?.arrow ?? ""));
    this.moves.forEach((each, index) => {
      this.pieces[index].classList.toggle("picked", each === move);
      this.buttons[index].classList.toggle("picked", each === move);
      // Tab stops only at the picked move, so that passing through does not change the pick.
      this.buttons[index].tabIndex = each === (move ?? this.moves[0]) ? 0 : -1;
    });
    for (const { arriving, element } of this.rings)
      element.classList.toggle("picked", arriving.includes(move));
  }

  pickNext(direction) {
    const index = this.picked ? this.moves.indexOf(this.picked) + direction : 0;
    this.pick(this.moves.at(index % this.moves.length).piece);
  }

  /** Show the server's hint, or with null take it away. */
  showHint(hint) {
    const { chances, tags = [] } = hint ?? {};
    const best = chances && Math.max(...Object.values(chances));
    const isBest = (piece) => Boolean(chances) && chances[piece] === best;
    this.buttons.forEach((button, index) => {
      const move = this.moves[index];
      const text = chances ? percent(chances[move.piece], 1) : "";
      button.lastChild.textContent = text;
      button.classList.toggle("best", isBest(move.piece));
      button.setAttribute("aria-label", describeMove(move) + (chances ? `, ${text} to win` : ""));
    });
    this.tags = tags;
    const plate = ({ piece, artwork }) =>
      drawing(artwork, { class: isBest(piece) ? "tag best" : "tag", "aria-hidden": true });
    this.board.overlay.replaceChildren(...tags.map(plate));
  }

  #meaning(event) {
    const { moves, stuck } = meaningOfTap(pointIn($("board"), event), this);
    return { moves: distinctMoves(moves), stuck };
  }

  #hover(event) {
    if (event.pointerType !== "mouse" || $("choice").hasChildNodes()) return;
    const { moves, stuck } = this.#meaning(event);
    $("board").classList.toggle("pointing", moves.length > 0);
    if (moves.length === 1 && stuck === null) this.pick(moves[0].piece);
  }

  #tapped(event) {
    const { moves, stuck } = this.#meaning(event);
    if (moves.length === 1 && stuck === null) return this.onMove(moves[0]);
    if (!moves.length && stuck === null) return $("choice").replaceChildren();
    // Away from the finger, so that the square in question stays in view.
    $("choice").classList.toggle("low", pointIn($("board"), event).y < 7.5);
    this.#askWhichMove(stuck, moves);
  }

  #askWhichMove(stuck, moves) {
    this.#highlight(null);
    if (this.buttons.includes(document.activeElement)) document.activeElement.blur();
    const question = html("b", {}, moves[1] ? "Which move?" : "Did you mean this?");
    const answers = moves.map((move) => this.#button(move, describeMove(move)));
    if (moves.length) $("choice").replaceChildren(question, ...answers);
    ignoreDoubleTapOn(...answers);
    this.onUnclear(stuck, moves);
  }
}

// ---- What a tap on the board means. Lengths are in squares.

const PIECE_RADIUS = 0.48;
const GLOW_RADIUS = 0.68; // To the corners of a glow at its widest.
const RING_RADIUS = 0.62;
const NEAR_MISS = 1.1; // A finger is wider than a piece.

/**
 * The moves that a tap could mean, and the piece that it is on if that is the mover's and cannot
 * move. It may be played only if that comes to one move and no such piece.
 */
function meaningOfTap(point, { frame, moves, tags, picked }) {
  const distance = ([x, y]) => Math.hypot(x - point.x, y - point.y);
  const within = ([x, y], width, height) =>
    Math.abs(x - point.x) <= width / 2 && Math.abs(y - point.y) <= height / 2;
  const inSquare = ([x, y]) => within([Math.floor(x) + 0.5, Math.floor(y) + 0.5], 1, 1);
  const covers = (spot, radius) => distance(spot) <= radius * spot[2];

  const own = frame.pieces[frame.toMove]
    .map((piece, number) => ({ ...piece, number, move: moves.find((m) => m.piece === number) }))
    .sort((a, b) => distance(a.spot) - distance(b.spot));
  const movable = own.filter(({ move }) => move);
  const stuck = own.filter(({ move }) => !move);
  // Pieces that stand together share a ring, which then means the one that is picked.
  const ringed = (isNear) =>
    [...(picked ? [picked] : []), ...moves].filter(({ landings }) => landings.some(isNear));

  const meant = [
    ...movable.filter(({ spot }) => inSquare(spot) || covers(spot, GLOW_RADIUS)).map((p) => p.move),
    ...ringed((landing) => within(landing, 1, 1) || distance(landing) <= RING_RADIUS),
    ...moves.filter(({ piece }) => tags.some((t) => t.piece === piece && within(t.at, ...t.size))),
  ];
  // Nobody means to move a piece that is home, so a ring beside one needs no question.
  const touched = stuck.find(({ spot, where }) =>
    where === "home"
      ? !meant.length && covers(spot, PIECE_RADIUS)
      : inSquare(spot) || covers(spot, PIECE_RADIUS),
  );
  const pieces = Object.values(frame.pieces).flat();
  if (meant.length || touched || pieces.some(({ spot }) => covers(spot, PIECE_RADIUS)))
    return { moves: meant, stuck: touched?.number ?? null };

  const isNear = (place) => distance(place) <= NEAR_MISS;
  return {
    moves: [...movable.filter(({ spot }) => isNear(spot)).map((p) => p.move), ...ringed(isNear)],
    stuck: stuck.find(({ spot }) => isNear(spot))?.number ?? null,
  };
}
