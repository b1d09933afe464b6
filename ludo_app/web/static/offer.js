// A roll's legal moves on show: glowing pieces, their rings, and a button for each in the bar.
import { art } from "./art.js";
import { label, placed } from "./board.js";
import { $, html, icon, percent, svg } from "./dom.js";

const REACH = 1.1; // Squares. A finger is wider than a piece, so a near miss counts.

export class Offer {
  /** It calls `onPick(move)` and `onMove(move)`, and goes away when `signal` aborts. */
  constructor(board, moves, signal, { onPick, onMove } = {}) {
    Object.assign(this, { board, moves, onPick, onMove });
    this.colour = board.frame.toMove;
    this.pieces = moves.map(({ piece }) => board.pieces[this.colour][piece]);
    this.targets = [...new Map(moves.map(({ target }) => [String(target), target])).values()];
    board.rings.replaceChildren(...this.targets.map(ring));
    this.buttons = onMove ? moves.map((move) => this.#button(move)) : [];
    $("actions").replaceChildren(...this.buttons);
    this.#setMovable(true);
    if (onMove) {
      $("board").addEventListener("click", (event) => this.#tapped(event), { signal });
      const hover = (event) =>
        event.pointerType === "mouse" && this.pick(this.#moveAt(event)?.piece);
      $("board").addEventListener("pointermove", hover, { signal });
    }
    signal.addEventListener("abort", () => this.#withdraw());
  }

  #button(move) {
    const picture = icon(art.colours[this.colour].pieces[move.piece]);
    const actions = { onclick: () => this.onMove(move), onfocus: () => this.pick(move.piece) };
    return html(
      "button",
      { class: "move", "aria-label": describe(move), ...actions },
      picture,
      html("span"),
    );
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
    for (const layer of [this.board.rings, this.board.overlay, $("actions")])
      layer.replaceChildren();
  }

  /** Pick a piece by its number. One that cannot move is ignored. */
  pick(piece) {
    const move = this.moves.find((each) => each.piece === piece);
    if (!move || move === this.picked) return;
    this.picked = move;
    this.board.men.append(this.board.pieces[this.colour][piece]);
    this.moves.forEach((each, index) => {
      this.pieces[index].classList.toggle("picked", each === move);
      this.buttons[index]?.classList.toggle("picked", each === move);
    });
    this.targets.forEach((target, index) =>
      this.board.rings.children[index].classList.toggle(
        "picked",
        String(target) === String(move.target),
      ),
    );
    if (this.buttons.includes(document.activeElement))
      this.buttons[this.moves.indexOf(move)].focus();
    this.onPick?.(move);
  }

  pickNext(direction) {
    const index = this.moves.indexOf(this.picked) + direction;
    this.pick(this.moves.at(index % this.moves.length).piece);
  }

  /** Show the mover's win chance for each piece, or with null take them away. */
  showChances(chances) {
    const best = chances && Math.max(...Object.values(chances));
    const tags = new Map();
    this.moves.forEach((move, index) => {
      const chance = chances?.[move.piece];
      const text = chances ? percent(chance, 1) : "";
      if (chances)
        tags.set(String(move.target), { text, target: move.target, best: chance === best });
      const button = this.buttons[index];
      if (!button) return;
      button.lastChild.textContent = text;
      button.classList.toggle("best", chance === best);
      button.setAttribute("aria-label", describe(move) + (chances ? `, ${text} to win` : ""));
    });
    const pieces = Object.values(this.board.frame.pieces).flat();
    const taken = [...this.targets, ...pieces.map(({ spot }) => spot)];
    this.board.overlay.replaceChildren(...[...tags.values()].map((each) => tag(each, taken)));
  }

  #tapped(event) {
    const move = this.#moveAt(event);
    if (move) this.onMove(move);
  }

  #moveAt(event) {
    const hit = this.pieces.indexOf(event.target.closest(".piece"));
    if (hit >= 0) return this.moves[hit];
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(
      $("board").getScreenCTM().inverse(),
    );
    let [nearest, least] = [undefined, REACH];
    for (const move of [this.picked, ...this.moves]) {
      for (const point of [this.board.frame.pieces[this.colour][move.piece].spot, move.target]) {
        const distance = Math.hypot(point[0] - x, point[1] - y);
        if (distance < least) [nearest, least] = [move, distance];
      }
    }
    return nearest;
  }
}

export const describe = ({ piece, text }) => `Piece ${piece + 1} ${text}`;

function ring(target) {
  const circles = ["under", "dots", "area"].map((name) =>
    svg("circle", { class: name, r: 0.5, pathLength: 14 }),
  );
  return placed(svg("g", { class: "ring", "aria-hidden": true }, ...circles), target);
}

/** A win chance beside its ring, on the side that hides least. It adds itself to `taken`. */
function tag({ text, target: [x, y], best }, taken) {
  const sides = [
    [x, y + 0.8],
    [x, y - 0.8],
    [x + 1.25, y],
    [x - 1.25, y],
  ];
  const places = sides.map(([a, b]) => [
    Math.min(Math.max(a, 0.55), 14.45),
    Math.min(Math.max(b, 0.1), 14.9),
  ]);
  const overlap = ([a, b], [c, d]) =>
    Math.max(0, 1.15 - Math.abs(a - c)) * Math.max(0, 0.7 - Math.abs(b - d));
  const hidden = (place) => taken.reduce((sum, other) => sum + overlap(place, other), 0);
  const [left, top] = places.reduce((a, b) => (hidden(b) < hidden(a) ? b : a));
  taken.push([left - 0.35, top], [left + 0.35, top]);
  const plate = svg("rect", { x: -0.72, y: -0.27, width: 1.44, height: 0.54, rx: 0.27 });
  const group = svg(
    "g",
    { class: best ? "tag best" : "tag", "aria-hidden": true },
    plate,
    label(text, [0, 0], 0.4),
  );
  return placed(group, [left, top]);
}
