// A saved game, to step and scrub through.
import { emblem } from "./art.js";
import { Board } from "./board.js";
import { $, capitalised, drawing, html, onKeys, percent } from "./dom.js";
import { Graph } from "./graph.js";
import { recall, remember } from "./memory.js";
import { ignoreAbort, rest } from "./pace.js";
import { setLayout, setStatus, showPaused, Standings } from "./panel.js";

function judge(exactFrom) {
  if (exactFrom === 0) return "the exact table";
  return `the champion${exactFrom ? `, and from roll ${exactFrom + 1} by the exact table` : ""}`;
}

export class Replay {
  #roll = 0;
  #playing = false;
  #activity = new AbortController(); // Of the playback, or the blunder, that is on show.

  /** The roll on show is remembered under `key`. `name` is the file's, if it came from one. */
  constructor(replay, signal, key, name) {
    const { table, frames, chances, blunders } = replay;
    Object.assign(this, { frames, chances, blunders, key, last: frames.length - 1 });
    this.names = table.players.map(({ label }) => label);
    setLayout("replay");
    $("file-name").textContent = name ?? "";
    $("judge").textContent = `and blunders, by ${judge(replay.exactFrom)}`;
    this.board = new Board(table, this.names);
    this.standings = new Standings(table, this.names);
    const clicks = {
      onSeek: (roll) => this.#seek(roll),
      onBlunder: (blunder) => this.#explain(blunder),
    };
    this.graph = new Graph(replay, signal, clicks);
    this.#listBlunders();
    this.#wire(signal);
    this.#seek(recall(`roll.${key}`, 0, "sessionStorage"));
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
    showPaused(!(this.#playing = false));
    for (const button of this.blunderButtons) button.removeAttribute("aria-current");
    this.#arrive(Math.min(Math.max(roll, 0), this.last));
    this.board.show(this.frames[this.#roll]);
  }

  #arrive(roll) {
    const frame = this.frames[(this.#roll = roll)];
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
    showPaused(!(this.#playing = true));
    while (this.#roll < this.last) {
      const frame = this.frames[this.#roll + 1];
      await this.board.roll(frame.turn.colour, frame.turn.die, signal);
      await this.board.advance(frame, signal);
      this.#arrive(this.#roll + 1);
      await rest(450, signal);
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
