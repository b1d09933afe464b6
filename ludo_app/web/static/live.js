// A game in progress. It asks the server for each roll and move, and shows the answer.
import { api, ApiError, GONE, SILENT, STALE } from "./api.js";
import { colourNames } from "./art.js";
import { Board } from "./board.js";
import { $, capitalised, complain, html, inform, isDialogOpen, onKeys } from "./dom.js";
import { keep, keptGame, recordOf } from "./kept.js";
import { chooseMove } from "./moving.js";
import { ignoreAbort, rest, until } from "./pace.js";
import { logTurn, setLayout, setStatus, Standings } from "./panel.js";
import { showResults } from "./results.js";
import { Transport } from "./transport.js";
import { countGame, seatLabel } from "./wins.js";

const FOLLOWING_MS = 4000; // How long another tab has to play the computer's roll.

function offerButton(text, onclick, signal) {
  $("actions").replaceChildren(html("button", { class: "primary", onclick }, text));
  signal.addEventListener("abort", () => $("actions").replaceChildren());
}

const wait = (ms, signal) => until(signal, (done) => setTimeout(done, ms));

/** The server's view of a game, which is opened again from this browser's copy if it has gone. */
export async function findGame(id, copy = keptGame(id)) {
  const latest = keptGame(id)?.id ?? id;
  try {
    return { ...(await api.view(latest)), id: latest };
  } catch (error) {
    if (error.status !== GONE || !copy) throw error;
    const opened = await api.carryOn(copy);
    keep({ ...copy, id: opened.id, formerIds: [latest, ...copy.formerIds].slice(0, 20) });
    return { ...(await api.view(opened.id)), id: opened.id };
  }
}

export class LiveGame {
  #turn = new AbortController(); // Of the roll or move in hand, which another tab can overtake.
  #isFollowing = false;
  #rollTap = null;

  /** `onChange(game)` hears of each new state. `isNew` if this browser has just started it. */
  constructor(view, signal, isNew, onChange) {
    const { seats, table } = view;
    Object.assign(this, { signal, seats, table, onChange, isMine: isNew });
    this.people = seats.filter((seat) => seat === "human").length;
    this.names = table.players.map(({ colours, label }, player) => {
      if (seats[player] !== "human") return seatLabel(seats[player], label);
      return this.people === 1 ? "You" : colourNames(colours);
    });
    setLayout(this.people ? "playing" : "watching");
    this.board = new Board(table, this.names);
    this.standings = new Standings(table, this.names);
    this.#catchUp(view);
    this.transport = this.people ? null : new Transport(view.id, signal);
    this.#listenToOtherTabs();
  }

  get record() {
    return recordOf(this.firstRecord, this.turns);
  }

  get #copy() {
    const formerIds = keptGame(this.id)?.formerIds ?? [];
    return { id: this.id, record: this.record, seats: this.seats, die: this.state.die, formerIds };
  }

  async run() {
    this.signal.addEventListener("abort", () => this.#turn.abort());
    while (this.frame.winner === null) {
      const { signal } = (this.#turn = new AbortController());
      try {
        if (this.state.thinking) await this.#awaitAgent(signal);
        else await (this.state.die === null ? this.#roll(signal) : this.#move(signal));
      } catch (error) {
        if (!(error instanceof ApiError)) ignoreAbort(error);
        this.signal.throwIfAborted();
        await this.#recover(error);
      }
    }
    await this.#finish();
  }

  #listenToOtherTabs() {
    const overtaken = ({ id, step }) => {
      if (id !== this.id || step <= this.state.step) return;
      this.#isFollowing = true;
      setTimeout(inform("This game has moved on in another tab or window"), 5000);
      this.#turn.abort();
    };
    this.channel = new BroadcastChannel("ludo");
    this.channel.onmessage = ({ data }) => overtaken(data);
    this.signal.addEventListener("abort", () => this.channel.close());
    // Another browser cannot tell this one, so ask whenever this one is come back to.
    const check = () => api.view(this.id).then(({ step }) => overtaken({ id: this.id, step }), () => {});
    const whenAsked = () => document.querySelector(".die.ready, .piece.movable") && check();
    window.addEventListener("focus", whenAsked, { signal: this.signal });
  }

  #catchUp(view) {
    Object.assign(this, { id: view.id, firstRecord: view.record, turns: [] });
    this.#take(view);
    this.frame = view.frames.at(-1);
    $("log").replaceChildren();
    for (const turn of this.turns) logTurn(turn);
    this.board.show(this.frame);
    this.standings.show(this.frame);
  }

  /** Keep and count at once: the page may be left before the move has been shown. */
  #take(answer) {
    this.state = answer;
    this.turns.push(...answer.frames.map(({ turn }) => turn).filter(Boolean));
    this.isMine ||= Boolean(keptGame(this.id));
    if (this.isMine) keep(this.#copy);
    const { winners = [] } = answer.frames.at(-1) ?? {};
    this.isOver = winners.length > 0;
    if (this.isOver && this.isMine && this.people === 1) {
      const you = this.seats.indexOf("human");
      const { players } = this.table;
      const rivals = this.seats.filter((_, seat) => players[seat].team !== players[you].team);
      countGame(this.#copy.formerIds.at(-1) ?? this.id, rivals, winners.includes(you));
    }
    if (!this.signal.aborted) this.onChange(this);
  }

  #announce(detail) {
    const { toMove, player } = this.frame;
    const [colour, name] = [capitalised(toMove), this.names[player]];
    let title = `${colour}'s turn · ${name}`;
    if (this.seats[player] === "human")
      title = this.people === 1 ? `Your turn · ${colour}` : `${colour}'s turn`;
    setStatus(toMove, title, detail);
  }

  async #act(piece, signal) {
    const answer = await api.act(this.id, this.state.step, piece);
    [this.isMine, this.#isFollowing] = [true, false];
    this.#take(answer);
    signal.throwIfAborted();
    this.channel.postMessage({ id: this.id, step: answer.step });
    return answer.frames[0];
  }

  async #roll(signal) {
    const { toMove, player, turn } = this.frame;
    const human = this.seats[player] === "human";
    this.#announce(turn?.text ?? (human ? "Tap the die in your yard, or press Space" : ""));
    if (!human) await rest(turn ? 250 : 0, signal);
    this.board.showWaitingDie(toMove);
    if (human) this.#rollTap = await this.#tapOnDie(signal);
    else await this.#computersCue(signal);
    const next = await this.#act(null, signal);
    await this.board.roll(toMove, next?.turn.die ?? this.state.die, signal);
    if (next && next.turn.piece !== null) await rest(200, signal);
    if (next) await this.#advance(next, signal);
  }

  #tapOnDie(turnSignal) {
    return until(turnSignal, (roll, signal) => {
      const { die, glow } = this.board;
      for (const target of [die, glow.lastChild]) {
        target.classList.add("ready");
        target.addEventListener("click", roll, { signal });
        signal.addEventListener("abort", () => target.classList.remove("ready"));
      }
      die.setAttribute("role", "button");
      die.setAttribute("aria-label", "Roll the die");
      offerButton("Roll", roll, signal);
      onKeys({ " ": () => roll(null), Enter: () => roll(null) }, signal);
    });
  }

  async #computersCue(signal) {
    if (this.#isFollowing) await wait(FOLLOWING_MS, signal);
    await (this.transport ? this.transport.cue(signal) : rest(250, signal));
  }

  async #awaitAgent(signal) {
    this.#announce("Still thinking…");
    await wait(500, signal);
    this.#catchUp(await findGame(this.id, this.#copy));
  }

  async #move(signal) {
    this.board.showRoll(this.frame.toMove, this.state.die);
    const turn = { ...this.state, id: this.id, rollTap: this.#rollTap };
    const piece = await chooseMove(this.board, turn, (text) => this.#announce(text), signal);
    await this.#advance(await this.#act(piece, signal), signal);
  }

  async #advance(frame, signal) {
    this.#announce(frame.turn.text);
    logTurn(frame.turn);
    await this.board.advance(frame, signal);
    this.standings.show((this.frame = frame));
  }

  /** Take the server's word for how the game stands. What it cannot mend waits for the player. */
  async #recover(error) {
    const stepBefore = this.state.step;
    const look = () => findGame(this.id, this.#copy).catch((failure) => failure);
    const mayPass = !(error instanceof ApiError) || [SILENT, GONE, STALE].includes(error.status);
    if (error.status === SILENT) setStatus(null, "Waiting for the server", capitalised(error.message));
    let view = mayPass ? await look() : error;
    // A request that never arrived would only be lost again.
    if (error.status === SILENT && view.id === this.id && view.step === stepBefore && !view.thinking)
      view = error;
    while (view instanceof Error) {
      this.signal.throwIfAborted();
      complain(view.message, SILENT);
      setStatus(null, "The game has stopped, and can be saved", capitalised(view.message));
      await until(this.signal, (retry, signal) => offerButton("Try again", retry, signal));
      view = await look();
    }
    this.signal.throwIfAborted();
    if (error.status === STALE && view.step > stepBefore)
      setTimeout(inform("This game had moved on in another tab or window"), 5000);
    this.#catchUp(view);
  }

  async #finish() {
    const { winners, headline, toMove, turn } = this.frame;
    const alone = this.people === 1;
    const won = alone && winners.includes(this.seats.indexOf("human"));
    const partner = winners.find((player) => this.seats[player] !== "human");
    const you = partner === undefined ? "You" : `You and ${this.names[partner]}`;
    const title = won ? `${you} win!` : headline;
    const results = () => showResults(title, this.table, this.names, this.frame, alone);
    setStatus(toMove, title, turn?.text);
    $("transport").hidden = true;
    offerButton("Results", results, this.signal);
    await rest(700, this.signal);
    if (!isDialogOpen()) results();
  }
}
