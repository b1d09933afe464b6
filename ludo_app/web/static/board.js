// The board: it draws the frames that the server sends, and animates from one to the next.
import { $, animate, art, capitalised, delay, drawing, svg, withPaint } from "./page.js";

const STEP_MS = 150;
const NAME_WIDTH = 4.8; // In squares, as are all lengths on the board.

const at = ([x, y, scale = 1], degrees = 0) =>
  `translate(${x}px, ${y}px) rotate(${degrees}deg) scale(${scale})`;

export function placed(element, spot) {
  element.style.transform = at(spot);
  return element;
}

/** Text `size` squares high. It is set large and scaled down, as browsers mangle tiny fonts. */
export const boardText = (text, [x, y], size) =>
  placed(svg("text", { y: 7, "font-size": 20, "text-anchor": "middle" }, text), [x, y, size / 20]);

const yardOutline = (attributes) =>
  svg("rect", { x: -2.94, y: -2.94, width: 5.88, height: 5.88, rx: 0.5, ...attributes });

export class Board {
  /** `table` is the server's description of the game, and `names` has one name per player. */
  constructor(table, names) {
    this.table = table;
    const haze = [0.22, 0.32, 0.42, 0.52, 0.62].map((width) =>
      yardOutline({ "stroke-width": width }),
    );
    this.glow = svg("g", {}, svg("g", { class: "haze" }, ...haze), yardOutline({ class: "glow" }));
    this.die = svg("g", { class: "die", id: "die" });
    const ground = drawing(table.board, { "aria-hidden": true });
    this.trail = svg("g");
    this.underlay = svg("g");
    this.pieceLayer = svg("g");
    this.rings = svg("g");
    this.medals = svg("g");
    this.overlay = svg("g");
    const layers = [this.trail, this.underlay, this.pieceLayer, this.rings, this.medals];
    $("board").replaceChildren(ground, this.glow, ...layers, this.die, this.overlay);
    this.pieces = {};
    table.players.forEach(({ colours }, player) => {
      for (const colour of colours) {
        this.#writeName(ground, colour, names[player]);
        const drawings = art.colours[colour].pieces.slice(0, table.rules.pieces);
        this.pieces[colour] = drawings.map((artwork, number) =>
          this.#addPiece(colour, number, artwork),
        );
      }
    });
  }

  #writeName(ground, colour, name) {
    const text = ground.appendChild(boardText(name, art.colours[colour].name, 0.52));
    text.setAttribute("fill", art.colours[colour].ink);
    const size = Math.min(0.52, (20 * NAME_WIDTH) / text.getComputedTextLength());
    placed(text, [...art.colours[colour].name, size / 20]);
  }

  #addPiece(colour, number, artwork) {
    const attributes = { class: "piece", role: "img", "data-colour": colour, "data-piece": number };
    const halo = drawing(art.colours[colour].halo, { class: "halo" });
    const pointer = svg("path", { class: "pointer", d: "M0 -.46l-.24 -.34h.48z" });
    return this.pieceLayer.appendChild(svg("g", attributes, halo, drawing(artwork), pointer));
  }

  /** Jump to a frame. */
  show(frame) {
    this.frame = frame;
    $("bubble").hidden = true;
    for (const [colour, own] of Object.entries(frame.pieces)) {
      own.forEach(({ spot, where }, number) => {
        const piece = placed(this.pieces[colour][number], spot);
        piece.setAttribute("aria-label", `${capitalised(colour)} piece ${number + 1}, ${where}`);
      });
    }
    const { turn } = frame;
    const dot = ([cx, cy], index) =>
      svg("circle", { cx, cy, r: index ? 0.1 : 0.15, fill: art.colours[turn.colour].paint });
    this.trail.replaceChildren(
      svg("g", { class: "trail" }, ...(turn?.footprints.map(dot) ?? [])),
      drawing(turn?.arrow ?? ""),
    );
    this.#lightYard(frame.isOver ? null : frame.toMove);
    if (turn) this.showRoll(turn.colour, turn.die);
    else this.showWaitingDie(frame.toMove);
    this.#showMedals(frame);
  }

  #lightYard(colour) {
    this.glow.style.display = colour ? "" : "none";
    this.glow.dataset.colour = colour ?? "";
    if (colour) placed(this.glow, art.colours[colour].yard);
  }

  #showMedals({ isOver, standings }) {
    const medalsOf = ({ colours }, player) =>
      colours.map((colour) =>
        placed(
          drawing(art.medals[standings[player].place], { class: "medal" }),
          art.colours[colour].yard,
        ),
      );
    this.medals.replaceChildren(...(isOver ? this.table.players.flatMap(medalsOf) : []));
    this.die.style.display = isOver ? "none" : "";
  }

  #setDie(colour, face, spot, description) {
    placed(this.die, spot).replaceChildren(drawing(art.colours[colour].dice[face]));
    this.die.setAttribute("role", "img");
    this.die.setAttribute("aria-label", description);
  }

  showWaitingDie(colour) {
    this.#setDie(colour, 0, [...art.colours[colour].yard, 1.25], `${capitalised(colour)}'s die`);
  }

  showRoll(colour, face) {
    this.#setDie(colour, face, [...art.middle, 1.2], `${capitalised(colour)} rolled ${face}`);
  }

  /** Tumble the die from a yard to the middle. */
  async roll(colour, face, signal) {
    const from = art.colours[colour].yard;
    const to = art.middle;
    const halfway = [(from[0] + to[0]) / 2, (from[1] + to[1]) / 2, 1.8];
    const path = [at([...from, 1.25]), at(halfway, 300), at([...to, 1.2], 540)];
    this.showRoll(colour, face);
    // The faces that flash by are only for show.
    let shown = face;
    const flash = () =>
      this.die.replaceChildren(drawing(art.colours[colour].dice[1 + (shown++ % 6)]));
    const flashing = setInterval(flash, 70);
    try {
      await animate(this.die, { transform: path }, 460, signal, "ease-out");
    } finally {
      clearInterval(flashing);
    }
    this.showRoll(colour, face);
  }

  /** Animate the turn that leads to `frame`, whose die has been rolled. */
  async advance(frame, signal) {
    const { colour, piece, legs, text } = frame.turn;
    this.trail.replaceChildren();
    if (piece === null) await this.#say(colour, text, signal);
    for (const { kind, who, path } of legs) {
      const mover = this.pieceLayer.appendChild(this.pieces[who[0]][who[1]]);
      if (kind === "walk") await walk(mover, path, signal);
      else if (kind === "jump") await jump(mover, path, signal);
      else await this.#sendBack(mover, path, art.bursts[kind], signal);
      placed(mover, path.at(-1));
    }
    if (legs.at(-1)?.kind === "repelled") await this.#say(colour, text, signal);
    this.show(frame);
  }

  async #say(colour, text, signal) {
    withPaint($("bubble"), colour).textContent = text;
    $("bubble").hidden = false;
    await delay(Math.max(1000, 20 * text.length), signal);
  }

  async #sendBack(piece, [from, to], artwork, signal) {
    const [x, y] = from;
    const burst = this.trail.appendChild(placed(drawing(artwork, { class: "burst" }), [x, y, 1.3]));
    const flash = [at([x, y, 0.3]), at([x, y, 1.7], 30), at([x, y, 1.3])];
    await animate(burst, { transform: flash }, 260, signal);
    const apex = [(x + to[0]) / 2, (y + to[1]) / 2 - 1, 2];
    const flight = [at(from), at(apex, 360), at(to, 720)];
    await animate(piece, { transform: flight }, 620, signal, "ease-in-out");
  }
}

function walk(piece, stops, signal) {
  const hops = stops.slice(1).flatMap((stop, index) => {
    const [x, y] = stops[index];
    return [[(x + stop[0]) / 2, (y + stop[1]) / 2 - 0.22, 1.3], stop];
  });
  const path = [stops[0], ...hops].map((spot) => at(spot));
  return animate(piece, { transform: path }, STEP_MS * Math.max(2, stops.length - 1), signal);
}

async function jump(piece, arc, signal) {
  await delay(STEP_MS, signal);
  await animate(piece, { transform: arc.map((spot) => at(spot)) }, 600, signal, "ease-in-out");
}
