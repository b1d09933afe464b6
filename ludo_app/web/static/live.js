// A game in progress. It asks the server for each roll and move, and shows the answer.
import { api, ApiError } from "./api.js";
import { colourNames } from "./art.js";
import { Board } from "./board.js";
import { $, capitalised, complain, html, onKeys } from "./dom.js";
import { describe, Offer } from "./offer.js";
import { rest, until } from "./pace.js";
import { logTurn, setLayout, setStatus, showPaused, Standings } from "./panel.js";
import { showResults } from "./results.js";
import { countGame, seatLabel } from "./wins.js";

const STALE = 409;

const isOn = (id) => $(id).getAttribute("aria-pressed") === "true";

function offerButton(text, onclick, signal) {
  $("actions").replaceChildren(html("button", { class: "primary", onclick }, text));
  signal.addEventListener("abort", () => $("actions").replaceChildren());
}

export class LiveGame {
  #paused = false;
  #steps = 0; // Rolls that were asked for while paused.
  #proceed = () => {};

  constructor(id, view, signal) {
    const { seats, table } = view;
    Object.assign(this, { id, signal, seats, table });
    this.people = seats.filter((seat) => seat === "human").length;
    this.names = seats.map((seat, player) => {
      if (seat !== "human") return seatLabel(seat);
      return this.people === 1 ? "You" : colourNames(table.players[player].colours);
    });
    setLayout(this.people ? "playing" : "watching");
    this.board = new Board(table, this.names);
    this.standings = new Standings(table, this.names);
    this.#catchUp(view);
    if (!this.people) this.#wireTransport();
  }

  async run() {
    while (this.frame.winner === null) {
      try {
        await (this.state.die === null ? this.#roll() : this.#move());
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        await this.#recover(error);
      }
    }
    await this.#finish();
  }

  #catchUp(view) {
    this.state = view;
    this.frame = view.frames.at(-1);
    $("log").replaceChildren();
    for (const { turn } of view.frames.slice(1)) logTurn(turn);
    this.board.show(this.frame);
    this.standings.show(this.frame);
  }

  #announce(detail) {
    const { toMove, player } = this.frame;
    const [colour, name] = [capitalised(toMove), this.names[player]];
    let title = `${colour}'s turn · ${name}`;
    if (this.seats[player] === "human")
      title = this.people === 1 ? `Your turn · ${colour}` : `${colour}'s turn`;
    setStatus(toMove, title, detail);
  }

  async #act(piece) {
    const answer = await api.act(this.id, this.state.step, piece);
    this.signal.throwIfAborted();
    this.state = answer;
    return answer.frames[0];
  }

  async #roll() {
    const { toMove, player, turn } = this.frame;
    const human = this.seats[player] === "human";
    this.#announce(turn?.text ?? (human ? "Tap the die in your yard, or press Space" : ""));
    await rest(turn ? 250 : 0, this.signal);
    this.board.showWaitingDie(toMove);
    await (human ? this.#tapOnDie() : this.#computersCue());
    const next = await this.#act(null);
    await this.board.roll(toMove, next?.turn.die ?? this.state.die, this.signal);
    if (next && next.turn.piece !== null) await rest(200, this.signal);
    if (next) await this.#advance(next);
  }

  #tapOnDie() {
    return until(this.signal, (roll, signal) => {
      const { die, glow } = this.board;
      for (const target of [die, glow.lastChild]) {
        target.classList.add("ready");
        target.addEventListener("click", roll, { signal });
        signal.addEventListener("abort", () => target.classList.remove("ready"));
      }
      die.setAttribute("role", "button");
      die.setAttribute("aria-label", "Roll the die");
      offerButton("Roll", roll, signal);
      onKeys({ " ": roll, Enter: roll }, signal);
    });
  }

  async #computersCue() {
    if (!this.#paused) await rest(250, this.signal);
    while (this.#paused && !this.#steps) await until(this.signal, (done) => (this.#proceed = done));
    if (this.#steps) this.#steps -= 1;
  }

  #wireTransport() {
    const { signal } = this;
    const set = (paused, steps) => {
      [this.#paused, this.#steps] = [paused, steps];
      showPaused(paused);
      this.#proceed();
    };
    const toggle = () => set(!this.#paused, 0);
    const step = () => set(true, this.#paused ? this.#steps + 1 : 0);
    set(false, 0);
    $("pause").addEventListener("click", toggle, { signal });
    $("step").addEventListener("click", step, { signal });
    onKeys({ " ": toggle, ArrowRight: step }, signal);
  }

  async #move() {
    this.board.showRoll(this.frame.toMove, this.state.die);
    const { piece } = await until(this.signal, (choose, signal) =>
      this.#offerMoves(choose, signal),
    );
    await this.#advance(await this.#act(piece));
  }

  #offerMoves(choose, signal) {
    const { die, moves, step } = this.state;
    const onPick = (move) => this.#announce(`Play the ${die}: ${describe(move).toLowerCase()}`);
    const offer = new Offer(this.board, moves, signal, { onPick, onMove: choose });
    offer.pick(moves[0].piece);

    const [previous, next] = [() => offer.pickNext(-1), () => offer.pickNext(1)];
    const keys = { ArrowLeft: previous, ArrowUp: previous, ArrowRight: next, ArrowDown: next };
    for (const { piece } of moves) keys[piece + 1] = () => offer.pick(piece);
    onKeys({ ...keys, Enter: () => choose(offer.picked) }, signal);

    const lone = moves.every(({ outcome }) => outcome === moves[0].outcome);
    const playLoneMove = async () => {
      if (!lone || !isOn("auto")) return;
      await rest(350, signal).catch(() => {});
      if (isOn("auto")) choose(offer.picked);
    };
    const showHint = async () => {
      const hint =
        isOn("hint") &&
        (await api.hint(this.id).catch((error) => signal.aborted || complain(error.message)));
      if (!signal.aborted)
        offer.showChances(isOn("hint") && hint?.step === step ? hint.chances : null);
    };
    $("auto").addEventListener("click", playLoneMove, { signal });
    $("hint").addEventListener("click", showHint, { signal });
    playLoneMove();
    if (!(lone && isOn("auto"))) showHint();
  }

  async #advance(frame) {
    this.#announce(frame.turn.text);
    logTurn(frame.turn);
    await this.board.advance(frame, this.signal);
    this.standings.show((this.frame = frame));
  }

  /** After a refusal, take the server's word for how the game stands. */
  async #recover(error) {
    if (error.status !== STALE) {
      complain(error.message);
      setStatus(null, "The game has stopped", capitalised(error.message));
      await until(this.signal, (retry, signal) => offerButton("Try again", retry, signal));
    }
    const view = await api.view(this.id).catch((failure) => failure);
    this.signal.throwIfAborted();
    if (view instanceof Error) await this.#recover(view);
    else this.#catchUp(view);
  }

  async #finish() {
    const { winner, headline, toMove, turn } = this.frame;
    const alone = this.people === 1;
    const won = alone && this.seats[winner] === "human";
    const title = won ? "You win!" : headline;
    if (alone)
      countGame(
        this.id,
        this.seats.filter((seat) => seat !== "human"),
        won,
      );
    const results = () => showResults(title, this.table, this.names, this.frame, alone);
    setStatus(toMove, title, turn.text);
    $("transport").hidden = true;
    offerButton("Results", results, this.signal);
    await rest(700, this.signal);
    results();
  }
}
