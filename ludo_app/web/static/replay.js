// A saved game to step through, its graph of win chances, and a training run's list of such games.
import { Board } from "./board.js";
import { $, art, capitalised, clamp, delay, drawing, emblem, html, ignoreAbort } from "./page.js";
import { onKeys, percent, pointIn, recall, remember, svg } from "./page.js";
import { meter, setLayout, setStatus, showPaused, Standings } from "./panel.js";

function judgeName(exactFrom) {
  if (exactFrom === null) return "the champion";
  if (exactFrom === 0) return "the exact table";
  return `the champion, and from roll ${exactFrom + 1} by the exact table`;
}

export class Replay {
  #roll = 0;
  #playing = false;
  #activity = new AbortController(); // Ends the playback, or the blunder, that is on show.

  /** The roll on show is remembered under `key`. `name` is the file's, if it came from one. */
  constructor(replay, signal, key, name) {
    const { table, frames, chances, blunders } = replay;
    Object.assign(this, { frames, chances, blunders, key, last: frames.length - 1 });
    this.names = table.players.map(({ label }) => label);
    setLayout("replay");
    $("file-name").textContent = name ?? "";
    $("judge").textContent = `and blunders, by ${judgeName(replay.exactFrom)}`;
    this.board = new Board(table, this.names);
    this.standings = new Standings(table, this.names);
    const clicks = {
      onSeek: (roll) => this.#seek(roll),
      onBlunder: (blunder) => this.#explain(blunder),
    };
    this.graph = new Graph(replay, signal, clicks);
    this.#listBlunders();
    this.#wire(signal);
    const roll = recall(`roll.${key}`, 0, "sessionStorage");
    this.#seek(roll);
    // A run's games share the key, and one that ends before this roll must not lose it.
    remember(`roll.${key}`, roll, "sessionStorage");
  }

  #wire(signal) {
    const back = () => this.#seek(this.#roll - 1);
    const step = () => this.#seek(this.#roll + 1);
    const toggle = () => (this.#playing ? this.#seek(this.#roll) : this.#play().catch(ignoreAbort));
    for (const [id, action] of Object.entries({ back, step, pause: toggle })) {
      $(id).addEventListener("click", action, { signal });
    }
    $("scrubber").max = this.last;
    $("scrubber").addEventListener("input", () => this.#seek($("scrubber").valueAsNumber), {
      signal,
    });
    const ends = { Home: () => this.#seek(0), End: () => this.#seek(this.last) };
    onKeys({ " ": toggle, ArrowLeft: back, ArrowRight: step, ...ends }, signal);
    signal.addEventListener("abort", () => this.#activity.abort());
  }

  #listBlunders() {
    this.blunderButtons = this.blunders.map((blunder) => {
      const { colour } = this.frames[blunder.roll].turn;
      const text = `Roll ${blunder.roll}: ${colour}'s piece ${blunder.played + 1}, not ${blunder.best + 1}`;
      const loss = html("b", {}, `−${percent(blunder.loss, 1)}`);
      return html("button", { onclick: () => this.#explain(blunder) }, emblem(colour), text, loss);
    });
    const items = [...this.blunderButtons];
    const { forfeit, toMove, headline } = this.frames[this.last];
    const toEnd = { class: "forfeit", onclick: () => this.#seek(this.last) };
    if (forfeit !== null) items.unshift(html("button", toEnd, emblem(toMove), `${headline}: ${forfeit}`));
    if (!items.length) items.push(html("small", {}, "No blunders in this game."));
    $("blunders").replaceChildren(...items.map((item) => html("li", {}, item)));
  }

  /** Stop whatever is going on, and show the board after this many rolls. */
  #seek(roll) {
    this.#activity.abort();
    this.#activity = new AbortController();
    this.#playing = false;
    showPaused(true);
    for (const button of this.blunderButtons) button.removeAttribute("aria-current");
    this.#arrive(clamp(roll, 0, this.last));
    this.board.show(this.frames[this.#roll]);
  }

  #arrive(roll) {
    this.#roll = roll;
    const frame = this.frames[roll];
    remember(`roll.${this.key}`, roll, "sessionStorage");
    const count = `Roll ${roll} of ${this.last}`;
    this.standings.show(frame, this.chances[roll]);
    this.graph.show(roll);
    $("scrubber").value = roll;
    $("scrubber").setAttribute("aria-valuetext", count);
    const story = frame.forfeit ?? frame.turn?.text ?? "Press play, or drag the slider";
    setStatus(frame.toMove, frame.headline, `${count}. ${capitalised(story)}`);
  }

  async #play() {
    this.#seek(this.#roll === this.last ? 0 : this.#roll);
    const { signal } = this.#activity;
    this.#playing = true;
    showPaused(false);
    while (this.#roll < this.last) {
      const frame = this.frames[this.#roll + 1];
      await this.board.roll(frame.turn.colour, frame.turn.die, signal);
      await this.board.advance(frame, signal);
      this.#arrive(this.#roll + 1);
      await delay(450, signal);
    }
    this.#seek(this.last);
  }

  /** Go back to the choice, and show what each move was worth. */
  #explain(blunder) {
    const { roll, chances, played, best, marks } = blunder;
    const { colour, die } = this.frames[roll].turn;
    this.#seek(roll - 1);
    this.board.showRoll(colour, die);
    this.board.trail.replaceChildren();
    [this.board.underlay, this.board.overlay].forEach((layer, index) => {
      const mark = layer.appendChild(drawing(marks[index], { class: "marks" }));
      this.#activity.signal.addEventListener("abort", () => mark.remove());
    });
    const button = this.blunderButtons[this.blunders.indexOf(blunder)];
    button.setAttribute("aria-current", true);
    button.scrollIntoView({ block: "nearest" });
    const worth = (piece) => `piece ${piece + 1} (${percent(chances[piece], 1)})`;
    const title = `${capitalised(colour)}'s blunder at roll ${roll}`;
    setStatus(colour, title, `With a ${die} it moved ${worth(played)}; ${worth(best)} was best.`);
  }
}

// ---- Each player's chance to win through a game, with its blunders marked.

const [LEFT, RIGHT, TOP, BOTTOM] = [30, 334, 6, 114]; // The plot's edges in the graph's viewBox.
const MARK = 13; // The width of a blunder's mark.
const MARKS_IN_COLUMN = 17;

/** The place nearest to (x, y) that no earlier mark covers. */
function freePlace(x, y, taken) {
  for (let step = 0; ; step++) {
    // Above and below by turns, ever further away, and then one column to the left.
    const row = step % MARKS_IN_COLUMN;
    const column = Math.floor(step / MARKS_IN_COLUMN);
    const direction = row % 2 ? -1 : 1;
    const place = [x - MARK * column, y + direction * MARK * Math.ceil(row / 2)];
    const isClear = ([a, b]) => Math.hypot(a - place[0], b - place[1]) >= MARK - 0.01;
    if (place[1] >= TOP && place[1] <= BOTTOM && taken.every(isClear)) return place;
  }
}

class Graph {
  /** `onSeek(roll)` and `onBlunder(blunder)` answer clicks. */
  constructor({ table, chances, blunders }, signal, { onSeek, onBlunder }) {
    const rolls = Math.max(1, chances.length - 1);
    this.x = (roll) => LEFT + ((RIGHT - LEFT) * roll) / rolls;
    const y = (chance) => BOTTOM - (BOTTOM - TOP) * chance;
    const looks = table.players.map(({ colours }) => art.colours[colours[0]]);

    const grid = [0, 0.5, 1].flatMap((chance) => [
      svg("path", { class: "grid", d: `M${LEFT} ${y(chance)}H${RIGHT}` }),
      svg("text", { x: LEFT - 4, y: y(chance) + 3, "text-anchor": "end" }, `${100 * chance}%`),
    ]);
    grid.push(svg("text", { x: LEFT, y: BOTTOM + 14 }, "Start"));
    grid.push(
      svg("text", { x: RIGHT, y: BOTTOM + 14, "text-anchor": "end" }, `Roll ${chances.length - 1}`),
    );
    const curves = looks.flatMap(({ paint }, player) => {
      if (table.players[player].team !== player) return []; // Partners share one chance.
      const points = chances.map(
        (row, roll) => `${this.x(roll).toFixed(1)},${y(row[player]).toFixed(1)}`,
      );
      return svg("polyline", { class: "curve", stroke: paint, points: points.join(" ") });
    });
    const places = [];
    const stems = [];
    const marks = blunders.map(({ roll, player }) => {
      const point = [this.x(roll), y(chances[roll][player])];
      places.push(freePlace(...point, places));
      stems.push(svg("path", { class: "stem", d: `M${point}L${places.at(-1)}` }));
      const transform = `translate(${places.at(-1)}) scale(${MARK})`;
      const mark = drawing(looks[player].emblem, { class: "blunder", transform });
      mark.append(svg("title", {}, `Blunder at roll ${roll}`));
      return mark;
    });
    this.cursor = svg("path", { class: "cursor" });
    $("graph").replaceChildren(...grid, ...curves, ...stems, this.cursor, ...marks);

    const seek = (event) => {
      const point = pointIn($("graph"), event);
      const distances = places.map(([a, b]) => Math.hypot(a - point.x, b - point.y));
      const least = Math.min(...distances);
      if (least <= 0.8 * MARK) onBlunder(blunders[distances.indexOf(least)]);
      else onSeek(Math.round((rolls * (point.x - LEFT)) / (RIGHT - LEFT)));
    };
    $("graph").addEventListener("click", seek, { signal });
  }

  show(roll) {
    this.cursor.setAttribute("d", `M${this.x(roll)} ${TOP}V${BOTTOM}`);
  }
}

// ---- A training run's evaluations, each with a game on the same dice

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** `show(index)` puts the game of one evaluation on the board. */
export function showEvaluations({ name, evaluations, total }, show) {
  const key = `evaluation.${location.pathname}`;
  const largestLoss = Math.max(...evaluations.map(({ loss }) => loss)) || 1;
  let current;
  const choose = (index) => {
    const isFocused = buttons.includes(document.activeElement);
    current = clamp(index, 0, evaluations.length - 1);
    remember(key, current, "sessionStorage");
    show(current);
    const steps = evaluations[current].steps.toLocaleString("en");
    $("file-name").textContent = `${name} after ${steps} steps`;
    $("evaluation-count").textContent = `${current + 1} of ${evaluations.length}`;
    buttons.forEach((button, n) => button.setAttribute("aria-current", n === current));
    buttons[current].scrollIntoView({ block: "nearest" });
    if (isFocused) buttons[current].focus();
  };
  const buttons = evaluations.map(({ steps, winRate, ci95, games, loss, won }, index) => {
    const interval = ci95.map((end) => percent(end, 1)).join(" to ");
    const title =
      `After ${steps.toLocaleString("en")} steps it won ${percent(winRate, 1)} of ` +
      `${games.toLocaleString("en")} games (95% interval ${interval}). In this game, which it ` +
      `${won ? "won" : "lost"}, its moves gave away ${percent(loss, 1)} of win chance.`;
    return html(
      "button",
      { title, "aria-label": title, onclick: () => choose(index) },
      html("b", {}, compact.format(steps)),
      html("div", { class: "gain" }, percent(winRate), meter(winRate)),
      html("div", { class: "loss" }, percent(loss), meter(loss / largestLoss)),
      html("small", {}, won ? "won" : "lost"),
    );
  });
  $("evaluation-list").replaceChildren(...buttons.map((button) => html("li", {}, button)));
  if (total > evaluations.length)
    $("evaluations").append(html("small", {}, `Evenly spread over the run's ${total} evaluations`));
  for (const id of ["evaluations", "how-to-compare"]) $(id).hidden = false;
  document.body.classList.add("learning");
  onKeys({ ArrowUp: () => choose(current - 1), ArrowDown: () => choose(current + 1) });
  choose(recall(key, 0, "sessionStorage"));
}
