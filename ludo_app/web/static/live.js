// A game in progress. It asks the server for each roll and move, and shows the answer.
import { api, ApiError, GONE, SILENT, STALE } from "./api.js";
import { colourNames } from "./art.js";
import { Board } from "./board.js";
import { $, capitalised, complain, inform, isDialogOpen, withdrawComplaint } from "./dom.js";
import { holdBack } from "./double-taps.js";
import { findGame, keep, keptGame, recordOf } from "./kept.js";
import { chooseMove } from "./moving.js";
import { ignoreAbort, rest, until } from "./pace.js";
import { logTurn, offerButton, setLayout, setStatus, Standings } from "./panel.js";
import { showResults } from "./results.js";
import { Transport } from "./transport.js";
import { countGame, seatLabel } from "./wins.js";

const FOLLOWING_MS = 4000; // How long another tab has to play the computer's roll.
const POLL_MS = 300;

const wait = (ms, signal) => until(signal, (done) => setTimeout(done, ms));

export class LiveGame {
  #turn = new AbortController(); // Of the roll or move in hand, which another tab can overtake.
  #isFollowing = false;

  /** `onChange(game)` hears of each new state. `isNew` if this browser has just started it. */
  constructor(view, signal, isNew, onChange) {
    const { id, seats, table } = view;
    Object.assign(this, { id, signal, seats, table, onChange, isMine: isNew });
    this.people = seats.filter((seat) => seat === "human").length;
    this.names = table.players.map(({ colours, label }, player) => {
      if (seats[player] !== "human") return seatLabel(seats[player], label);
      return this.people === 1 ? "You" : colourNames(colours);
    });
    setLayout(this.people ? "playing" : "watching");
    this.board = new Board(table, this.names);
    this.standings = new Standings(table, this.names);
    this.#catchUp(view);
    this.transport = this.people ? null : new Transport(id, signal);
    this.#listenToOtherTabs();
  }

  get record() {
    return recordOf(this.firstRecord, this.turns);
  }

  get #copy() {
    const { id, record, seats, isOver } = this;
    const { step, die } = this.state;
    return { id, step, record, seats, die, isOver, title: this.names.join(", ") };
  }

  async run() {
    this.signal.addEventListener("abort", () => this.#turn.abort());
    while (!this.frame.isOver) {
      const { signal } = (this.#turn = new AbortController());
      try {
        if (this.state.fault) await this.#askAgentAgain(signal);
        else if (this.state.thinking !== null) await this.#awaitAgent(signal);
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
    const check = () => api.news(this.id, this.turns.length).then(overtaken, () => {});
    const whenAsked = () => document.querySelector(".die.ready, .piece.movable") && check();
    window.addEventListener("focus", whenAsked, { signal: this.signal });
  }

  #catchUp(view) {
    Object.assign(this, { firstRecord: view.record, turns: [] });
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
    const { isOver = false, winners } = answer.frames.at(-1) ?? {};
    this.isOver = isOver;
    this.isMine ||= Boolean(keptGame(this.id));
    if (this.isMine) keep(this.#copy);
    if (this.isOver && this.isMine && this.people === 1) {
      const you = this.seats.indexOf("human");
      const { players } = this.table;
      const rivals = this.seats.filter((_, seat) => players[seat].team !== players[you].team);
      countGame(this.id, rivals, winners.includes(you));
    }
    if (!this.signal.aborted) this.onChange(this);
  }

  #announce(detail) {
    const { toMove, player, occasion } = this.frame;
    const [colour, name] = [capitalised(toMove), this.names[player]];
    let title = `${colour}'s ${occasion} · ${name}`;
    if (this.seats[player] === "human")
      title = this.people === 1 ? `Your ${occasion} · ${colour}` : `${colour}'s ${occasion}`;
    setStatus(toMove, title, detail);
  }

  /** Make a request about this step. A server that has restarted is given the game, and asked again. */
  async #request(send) {
    const { step } = this.state;
    try {
      return await send(step);
    } catch (error) {
      if (![GONE, STALE].includes(error.status)) throw error;
      if ((await findGame(this.id, this.#copy)).step === step) return send(step);
      throw new ApiError("the game has moved on", STALE);
    }
  }

  async #act(piece, signal) {
    const answer = await this.#request((step) => api.act(this.id, step, piece));
    [this.isMine, this.#isFollowing] = [true, false];
    return this.#hear(answer, signal);
  }

  /** Take an answer of the server's, tell the other tabs, and return its new frame, if any. */
  #hear(answer, signal) {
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
    await (human ? this.#tapOnDie(signal) : this.#computersCue(signal));
    await this.#showRoll(await this.#act(null, signal), signal);
  }

  /** `next` is the frame after the roll, if it has been played already. */
  async #showRoll(next, signal) {
    const die = next?.turn.die ?? this.state.die;
    if (die !== null) await this.board.roll(this.frame.toMove, die, signal);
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
        holdBack(target);
      }
      die.setAttribute("role", "button");
      die.setAttribute("aria-label", "Roll the die");
      offerButton("Roll", roll, signal);
    });
  }

  async #computersCue(signal) {
    if (this.#isFollowing) await wait(FOLLOWING_MS, signal);
    await (this.transport ? this.transport.cue(signal) : rest(250, signal));
  }

  async #awaitAgent(signal) {
    const { step, thinking } = this.state;
    // In steps of five seconds, or a screen reader would speak of nothing else.
    const seconds = 5 * Math.floor(thinking / 5);
    this.#announce(seconds ? `Still thinking, after ${seconds} seconds…` : "Thinking…");
    await wait(POLL_MS, signal);
    const news = await api.news(this.id, this.turns.length);
    const isNext = news.frames.length === 1 && news.die === null;
    if (news.step !== step && !isNext) throw new ApiError("the game has moved on", STALE);
    await this.#showRoll(this.#hear(news, signal), signal);
  }

  async #askAgentAgain(signal) {
    const { toMove, player } = this.frame;
    const title = `${this.names[player]} could not move`;
    setStatus(toMove, title, "Its roll waits, and the game can be saved");
    await until(signal, (retry, offered) => {
      complain(this.state.fault, null, Infinity);
      offered.addEventListener("abort", () => withdrawComplaint());
      offerButton("Try again", retry, offered);
    });
    await this.#showRoll(await this.#act(null, signal), signal);
  }

  async #move(signal) {
    this.board.showRoll(this.frame.toMove, this.state.die);
    const announce = (text) => this.#announce(text);
    const getHint = () => this.#request((step) => api.hint(this.id, step));
    const piece = await chooseMove(this.board, this.state, { announce, getHint }, signal);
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
    if (error.status === SILENT)
      setStatus(null, "Waiting for the server", capitalised(error.message));
    let view = mayPass ? await look() : error;
    // A request that never arrived would only be lost again.
    if (error.status === SILENT && view.step === stepBefore && view.thinking === null && !view.fault)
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
