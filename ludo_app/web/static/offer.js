// A roll's legal moves on show: glowing pieces, their rings, and a button for each in the bar.
import { art } from "./art.js";
import { label, placed } from "./board.js";
import { $, html, icon, percent, pointIn, svg } from "./dom.js";
import { meaningOf, TAG } from "./taps.js";

export const describe = ({ piece, text }) => `Piece ${piece + 1} ${text}`;

/** Pieces that stand together make the same move, so the first of them stands for all. */
const distinct = (moves) =>
  moves.filter((move, index) => index === moves.findIndex((m) => m.outcome === move.outcome));

export class Offer {
  tags = [];
  picked = null;

  /**
   * It goes away when `signal` aborts. Without `onMove(move)` it is only shown. Otherwise it also
   * calls `onPick(move)`, and `onDoubt(piece, moves)` for a piece that cannot move, or null, with
   * the moves that may have been meant. Taps for which `ignores(event)` holds do nothing.
   */
  constructor(board, moves, signal, { onPick, onMove, onDoubt, ignores } = {}) {
    Object.assign(this, { board, moves, onPick, onMove, onDoubt, frame: board.frame });
    this.colour = board.frame.toMove;
    this.pieces = moves.map(({ piece }) => board.pieces[this.colour][piece]);
    const movesTo = (target) => moves.filter((move) => String(move.target) === target);
    this.ends = [...new Set(moves.map(({ target }) => String(target)))].map(movesTo);
    board.rings.replaceChildren(...this.ends.map((arriving) => this.#ring(arriving)));
    this.buttons = onMove ? moves.map((move) => this.#button(move)) : [];
    $("actions").replaceChildren(...this.buttons);
    this.#setMovable(true);
    if (onMove) {
      const tapped = (event) => ignores(event) || this.#tapped(event);
      $("board").addEventListener("click", tapped, { signal });
      $("board").addEventListener("pointermove", (event) => this.#hover(event), { signal });
    }
    signal.addEventListener("abort", () => this.#withdraw());
  }

  #button(move, text) {
    const picture = icon(art.colours[this.colour].pieces[move.piece]);
    const onfocus = () => text || this.pick(move.piece);
    const attributes = { class: "move", "aria-label": text ?? describe(move), onfocus };
    const onclick = () => this.onMove(move);
    return html("button", { ...attributes, onclick }, picture, html("span", {}, text ?? ""));
  }

  /** A ring around a piece of the mover's own says which piece would come there. */
  #ring([{ target, piece }]) {
    const circles = ["under", "dots"].map((name) =>
      svg("circle", { class: name, r: 0.5, pathLength: 14 }),
    );
    const [x, y] = target;
    const isTaken = this.frame.pieces[this.colour].some(
      ({ spot }) => Math.hypot(spot[0] - x, spot[1] - y) < 0.5,
    );
    const badge = [svg("circle", { r: 0.2 }), label(String(piece + 1), [0, 0], 0.32)];
    if (isTaken) circles.push(placed(svg("g", { class: "badge" }, ...badge), [0.36, -0.36]));
    return placed(svg("g", { class: "ring", "aria-hidden": true }, ...circles), target);
  }

  #setMovable(movable) {
    for (const piece of this.pieces) {
      piece.classList.toggle("movable", movable);
      piece.classList.remove("picked");
      piece.setAttribute("role", movable && this.onMove ? "button" : "img");
      if (movable) this.board.men.append(piece);
    }
  }

  #withdraw() {
    this.#setMovable(false);
    $("board").classList.remove("pointing");
    for (const layer of [this.board.rings, this.board.overlay, $("actions"), $("choice")])
      layer.replaceChildren();
  }

  /** Pick a piece by its number. If it cannot move, nothing is picked. */
  pick(piece) {
    const move = this.moves.find((each) => each.piece === piece);
    if (!move) return this.#doubt(piece, []);
    if (move === this.picked) return;
    this.#highlight(move);
    this.board.men.append(this.board.pieces[this.colour][piece]);
    if (this.buttons.includes(document.activeElement))
      this.buttons[this.moves.indexOf(move)].focus();
    this.onPick?.(move);
  }

  #highlight(move) {
    this.picked = move;
    $("choice").replaceChildren();
    this.moves.forEach((each, index) => {
      this.pieces[index].classList.toggle("picked", each === move);
      this.buttons[index]?.classList.toggle("picked", each === move);
    });
    this.ends.forEach((arriving, index) =>
      this.board.rings.children[index].classList.toggle("picked", arriving.includes(move)),
    );
  }

  pickNext(direction) {
    const index = this.picked ? this.moves.indexOf(this.picked) + direction : 0;
    this.pick(this.moves.at(index % this.moves.length).piece);
  }

  /** Show the mover's win chance for each piece, or with null take them away. */
  showChances(chances) {
    const best = chances && Math.max(...Object.values(chances));
    this.buttons.forEach((button, index) => {
      const move = this.moves[index];
      const text = chances ? percent(chances[move.piece], 1) : "";
      button.lastChild.textContent = text;
      button.classList.toggle("best", chances?.[move.piece] === best);
      button.setAttribute("aria-label", describe(move) + (chances ? `, ${text} to win` : ""));
    });
    const pieces = Object.values(this.frame.pieces).flat();
    const taken = [...this.moves.map(({ target }) => target), ...pieces.map(({ spot }) => spot)];
    this.tags = (chances ? distinct(this.moves) : []).map((move) => ({
      moves: [move],
      at: placeForTag(move.target, taken),
      text: `${move.piece + 1}: ${percent(chances[move.piece], 1)}`,
      isBest: chances[move.piece] === best,
    }));
    this.board.overlay.replaceChildren(...this.tags.map(leader), ...this.tags.map(plate));
  }

  #meaning(event) {
    const { moves, stuck } = meaningOf(pointIn($("board"), event), this);
    // A ring stands for any of the pieces that are alike, and then the picked one is meant.
    const isRing = this.ends.some((arriving) => arriving[1] && arriving[1] === moves[1]);
    const first = isRing && moves.includes(this.picked) ? [this.picked] : [];
    return { moves: distinct([...first, ...moves]), stuck };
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
    // Away from the finger, so that a double tap cannot answer the question.
    $("choice").classList.toggle("low", pointIn($("board"), event).y < 7.5);
    this.#doubt(stuck, moves);
  }

  #doubt(stuck, moves) {
    this.#highlight(null);
    if (this.buttons.includes(document.activeElement)) document.activeElement.blur();
    const question = html("b", {}, moves[1] ? "Which move?" : "Did you mean this?");
    const answers = moves.map((move) => this.#button(move, describe(move)));
    if (moves.length) $("choice").replaceChildren(question, ...answers);
    this.onDoubt?.(stuck, moves);
  }
}

/** Beside a ring, on the side that hides least. The place is added to `taken`. */
function placeForTag([x, y], taken) {
  const steps = [[0, 0.85], [0, -0.85], [1.5, 0], [-1.5, 0]];
  const further = [[1.3, 0.85], [-1.3, 0.85], [1.3, -0.85], [-1.3, -0.85], [0, 1.8], [0, -1.8]];
  const places = [...steps, ...further].map(([right, down]) => [
    Math.min(Math.max(x + right, 0.75), 14.25),
    Math.min(Math.max(y + down, 0.1), 14.9),
  ]);
  const overlap = ([a, b], [c, d]) =>
    Math.max(0, TAG.width / 2 + 0.5 - Math.abs(a - c)) * Math.max(0, 0.78 - Math.abs(b - d));
  const hidden = (place) => taken.reduce((sum, other) => sum + overlap(place, other), 0);
  const [left, top] = places.reduce((a, b) => (hidden(b) < hidden(a) ? b : a));
  taken.push([left - 0.45, top], [left + 0.45, top]);
  return [left, top];
}

/** A line from a win chance to the rim of its ring. */
function leader({ at: [x, y], moves: [{ target }] }) {
  const [right, down] = [x - target[0], y - target[1]];
  const rim = 0.5 / Math.hypot(right, down);
  const d = `M${x} ${y}L${target[0] + rim * right} ${target[1] + rim * down}`;
  return svg("path", { class: "leader", d });
}

function plate({ at, text, isBest }) {
  const { width, height } = TAG;
  const box = svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: height / 2 });
  const attributes = { class: isBest ? "tag best" : "tag", "aria-hidden": true };
  return placed(svg("g", attributes, box, label(text, [0, 0], 0.38)), at);
}
