// A roll's legal moves on show: glowing pieces, their rings, and a button for each in the bar.
import { art } from "./art.js";
import { label, placed } from "./board.js";
import { $, drawing, html, icon, percent, pointIn, svg } from "./dom.js";
import { holdBack, repeatsLastTap } from "./double-taps.js";
import { meaningOf } from "./taps.js";

export const describe = ({ piece, text }) => `Piece ${piece + 1} ${text}`;

/** Pieces that stand together make the same move, so the first of them stands for all. */
export const distinct = (moves) =>
  moves.filter((move, index) => index === moves.findIndex(({ start }) => start === move.start));

export class Offer {
  tags = [];
  picked = null;

  /**
   * It goes away when `signal` aborts. It calls `onPick(move)`, `onMove(move)`, and
   * `onDoubt(piece, moves)` for a piece that cannot move, or null, with the moves that may be meant.
   */
  constructor(board, moves, signal, { onPick, onMove, onDoubt }) {
    Object.assign(this, { board, moves, onPick, onMove, onDoubt, frame: board.frame });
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
    holdBack(...this.buttons);
    this.#setMovable(true);
    const isRepeat = repeatsLastTap();
    $("board").addEventListener("click", (tap) => isRepeat(tap) || this.#tapped(tap), { signal });
    $("board").addEventListener("pointermove", (event) => this.#hover(event), { signal });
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
  #ring([x, y], arriving) {
    const circles = ["under", "dots"].map((name) =>
      svg("circle", { class: name, r: 0.5, pathLength: 14 }),
    );
    const isTaken = this.frame.pieces[this.colour].some(
      ({ spot }) => Math.hypot(spot[0] - x, spot[1] - y) < 0.5,
    );
    const badge = [svg("circle", { r: 0.2 }), label(String(arriving[0].piece + 1), [0, 0], 0.32)];
    if (isTaken) circles.push(placed(svg("g", { class: "badge" }, ...badge), [0.36, -0.36]));
    const kind = arriving.every(({ isRepelled }) => isRepelled) ? "ring repels" : "ring";
    return placed(svg("g", { class: kind, "aria-hidden": true }, ...circles), [x, y]);
  }

  #setMovable(movable) {
    for (const piece of this.pieces) {
      piece.classList.toggle("movable", movable);
      piece.classList.remove("picked");
      piece.setAttribute("role", movable ? "button" : "img");
      if (movable) this.board.men.append(piece);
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
    if (!move) return this.#doubt(piece, []);
    if (move === this.picked) return;
    this.#highlight(move);
    this.board.men.append(this.board.pieces[this.colour][piece]);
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
      button.setAttribute("aria-label", describe(move) + (chances ? `, ${text} to win` : ""));
    });
    this.tags = tags;
    const plate = ({ piece, artwork }) =>
      drawing(artwork, { class: isBest(piece) ? "tag best" : "tag", "aria-hidden": true });
    this.board.overlay.replaceChildren(...tags.map(plate));
  }

  #meaning(event) {
    const { moves, stuck } = meaningOf(pointIn($("board"), event), this);
    return { moves: distinct(moves), stuck };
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
    this.#doubt(stuck, moves);
  }

  #doubt(stuck, moves) {
    this.#highlight(null);
    if (this.buttons.includes(document.activeElement)) document.activeElement.blur();
    const question = html("b", {}, moves[1] ? "Which move?" : "Did you mean this?");
    const answers = moves.map((move) => this.#button(move, describe(move)));
    if (moves.length) $("choice").replaceChildren(question, ...answers);
    holdBack(...answers);
    this.onDoubt(stuck, moves);
  }
}
