// A game in progress. It asks the server for each roll and move, and shows the answer.
import { Board } from "./board.js";
import { chooseMove } from "./moves.js";
import { $, capitalised, colourNames, delay, ignoreAbort, ignoreDoubleTapOn } from "./page.js";
import { isDialogOpen, isOn, onKeys, recall, remember, showNotice } from "./page.js";
import { showProblem, sleep, until } from "./page.js";
import { countGame, logTurn, offerButton, seatLabel, setLayout, setStatus } from "./panel.js";
import { showFault, showPaused, showResults, Standings, stopButton } from "./panel.js";
import { api, ApiError, findGame, keepGame, keptGame, recordOf } from "./server.js";
import { NO_ANSWER, NOT_FOUND, OUT_OF_DATE, POLL_MS } from "./server.js";

const NOTICE_MS = 5000;

const showBriefNotice = (message) => setTimeout(showNotice(message), NOTICE_MS);

export class LiveGame {
  #turn = new AbortController(); // Aborted if another tab plays the present roll or move first.
  #otherTabsStep = 0; // The last that was heard, in case it came between two turns.

  /** `onChange(game)` is called with each new state. `isNew` if this browser has just started it. */
  constructor(view, signal, isNew, onChange) {
    const { id, seats, table } = view;
    Object.assign(this, { id, signal, seats, table, onChange });
    this.isPlayedHere = isNew; // A game that this browser only looks at is not kept or counted.
    this.people = seats.filter((seat) => seat === "human").length;
    this.names = table.players.map(({ colours, label }, player) => {
      if (seats[player] !== "human") return seatLabel(seats[player], label);
      return this.people === 1 ? "You" : colourNames(colours);
    });
    setLayout(this.people ? "playing" : "watching");
    this.board = new Board(table, this.names);
    this.standings = new Standings(table, this.names);
    this.#catchUp(view);
    this.playback = this.people ? null : new Playback(id, signal);
    this.tabs = new Tabs(id, signal, (step, wasLeading) => this.#skipTo(step, wasLeading));
    window.addEventListener("focus", () => this.#checkForOtherBrowsers(), { signal });
  }

  get record() {
    return recordOf(this.firstRecord, this.turns);
  }

  get #copy() {
    const { id, record, seats, isOver } = this;
    const die = this.state.die ?? this.state.agentDie;
    return { id, step: this.state.step, record, seats, die, isOver, title: this.names.join(", ") };
  }

  async run() {
    this.signal.addEventListener("abort", () => this.#turn.abort());
    while (!this.frame.isOver) {
      this.#turn = new AbortController();
      const { signal } = this.#turn;
      if (this.#otherTabsStep > this.state.step) this.#turn.abort();
      this.#otherTabsStep = 0;
      try {
        if (this.state.fault || this.state.isStopped) await this.#askAgentAgain(signal);
        else if (this.state.thinking !== null) await this.#waitForAgent(signal);
        else if (this.state.die === null) await this.#roll(signal);
        else await this.#move(signal);
      } catch (error) {
        if (!(error instanceof ApiError)) ignoreAbort(error);
        this.signal.throwIfAborted();
        await this.#recover(error);
      }
    }
    await this.#finish();
  }

  /** If the game has gone further elsewhere, end the present turn. `run` then catches up. */
  #skipTo(step, withNotice = true) {
    if (step <= this.state.step) return;
    this.#otherTabsStep = step;
    if (withNotice) showBriefNotice("This game has moved on in another tab or window");
    this.#turn.abort();
  }

  /** Another browser cannot send this one a message, so the server is asked. */
  async #checkForOtherBrowsers() {
    if (!document.querySelector(".die.ready, .piece.movable")) return;
    const news = await api.news(this.id, this.turns.length).catch(() => null);
    if (news) this.#skipTo(news.step);
  }

  #catchUp(view) {
    this.firstRecord = view.record;
    this.turns = [];
    this.#setState(view);
    this.frame = view.frames.at(-1);
    $("log").replaceChildren();
    for (const turn of this.turns) logTurn(turn);
    this.board.show(this.frame);
    this.standings.show(this.frame);
  }

  /** The game is kept and counted at once, as the page may be left before the move is shown. */
  #setState(answer) {
    const { isOver = false, winners } = answer.frames.at(-1) ?? {};
    this.state = answer;
    this.turns.push(...answer.frames.map(({ turn }) => turn).filter(Boolean));
    this.isOver = isOver;
    this.isPlayedHere ||= Boolean(keptGame(this.id));
    if (this.isPlayedHere) keepGame(this.#copy);
    if (isOver && this.isPlayedHere && this.people === 1) {
      const you = this.seats.indexOf("human");
      const { players } = this.table;
      const rivals = this.seats.filter((_, seat) => players[seat].team !== players[you].team);
      countGame(this.id, rivals, winners.includes(you));
    }
    if (this.signal.aborted) return;
    $("agent-notes").textContent = answer.notes.join(" ");
    this.onChange(this);
  }

  #announce(detail) {
    const { toMove, player, occasion } = this.frame;
    const colour = capitalised(toMove);
    let title = `${colour}'s ${occasion}`;
    if (this.seats[player] !== "human") title += ` · ${this.names[player]}`;
    else if (this.people === 1) title = `Your ${occasion} · ${colour}`;
    setStatus(toMove, title, detail);
  }

  /** Make a request about this step. A server that has restarted is given the game first. */
  async #request(send) {
    const { step } = this.state;
    try {
      return await send(step);
    } catch (error) {
      if (![NOT_FOUND, OUT_OF_DATE].includes(error.status)) throw error;
      const view = await findGame(this.id, this.#copy);
      if (view.step === step) return send(step);
      throw new ApiError("the game has moved on", OUT_OF_DATE);
    }
  }

  /** Move a piece, or with null roll the die. It returns the new frame, if there is one yet. */
  async #act(piece, signal) {
    const answer = await this.#request((step) => api.act(this.id, step, piece));
    this.isPlayedHere = true;
    this.#setState(answer);
    signal.throwIfAborted();
    this.tabs.takeLead(answer.step);
    return answer.frames[0];
  }

  async #roll(signal) {
    const { toMove, player, turn } = this.frame;
    const isHuman = this.seats[player] === "human";
    this.#announce(turn?.text ?? (isHuman ? "Tap the die in your yard, or press Space" : ""));
    if (!isHuman) await delay(turn ? 250 : 0, signal);
    this.board.showWaitingDie(toMove);
    if (isHuman) await this.#waitForTapOnDie(signal);
    else await this.#waitUntilComputerIsDue(signal);
    await this.#showRoll(await this.#act(null, signal), signal);
  }

  /** `next` is the frame after the roll, if it has been played already. */
  async #showRoll(next, signal) {
    const die = next?.turn.die ?? this.state.die;
    if (die !== null) await this.board.roll(this.frame.toMove, die, signal);
    if (next && next.turn.piece !== null) await delay(200, signal);
    if (next) await this.#advance(next, signal);
  }

  #waitForTapOnDie(turnSignal) {
    return until(turnSignal, (roll, signal) => {
      const { die, glow } = this.board;
      for (const target of [die, glow.lastChild]) {
        target.classList.add("ready");
        target.addEventListener("click", roll, { signal });
        signal.addEventListener("abort", () => target.classList.remove("ready"));
        ignoreDoubleTapOn(target);
      }
      die.setAttribute("role", "button");
      die.setAttribute("aria-label", "Roll the die");
      offerButton("Roll", roll, signal);
    });
  }

  async #waitUntilComputerIsDue(signal) {
    do {
      if (!this.tabs.isLeading) await this.#waitForLead(signal);
      $("transport").hidden = !this.playback; // The lead can also come between two turns.
      if (this.playback) await this.playback.waitForNextRoll(signal);
      else await delay(250, signal);
    } while (!this.tabs.isLeading);
  }

  async #waitForLead(turnSignal) {
    this.#announce("Another tab is playing this game");
    $("transport").hidden = true;
    await until(turnSignal, (done, signal) => {
      this.tabs.addEventListener("lead", done, { signal });
      offerButton("Play here", () => this.tabs.takeLead(this.state.step), signal);
    });
    this.#announce("");
  }

  async #waitForAgent(signal) {
    const { step, agentDie } = this.state;
    // If the agent answers just before the stop, the request is refused and nothing is lost.
    const stop = stopButton(() => api.stop(this.id, step).catch(() => {}));
    this.board.showRoll(this.frame.toMove, agentDie);
    try {
      while (this.state.thinking !== null) {
        // In steps of five seconds, or a screen reader would speak of nothing else.
        const seconds = 5 * Math.floor(this.state.thinking / 5);
        this.#announce(seconds ? `Still thinking, after ${seconds} seconds…` : "Thinking…");
        if (this.state.isSlow && !stop.isConnected) $("actions").replaceChildren(stop);
        await sleep(POLL_MS, signal);
        const news = await api.news(this.id, this.turns.length);
        const isNextFrame = news.frames.length === 1 && news.die === null && !news.agentDie;
        if (news.step !== step && !isNextFrame)
          throw new ApiError("the game has moved on", OUT_OF_DATE);
        this.#setState(news);
        signal.throwIfAborted();
      }
    } finally {
      stop.remove();
    }
    const [next] = this.state.frames;
    if (!next) return;
    if (this.tabs.isLeading) this.tabs.takeLead(this.state.step);
    await this.#advance(next, signal);
  }

  async #askAgentAgain(turnSignal) {
    const { toMove, player } = this.frame;
    const { fault, agentDie } = this.state;
    const name = this.names[player];
    const title = fault ? `${name} could not move` : `You stopped ${name}`;
    this.board.showRoll(toMove, agentDie);
    setStatus(toMove, title, `Its roll of ${agentDie} waits, and the game can be saved`);
    await until(turnSignal, (retry, signal) => {
      if (fault) showFault(fault, signal);
      offerButton("Try again", retry, signal);
    });
    await this.#showRoll(await this.#act(null, turnSignal), turnSignal);
  }

  async #move(signal) {
    this.board.showRoll(this.frame.toMove, this.state.die);
    const game = {
      announce: (text) => this.#announce(text),
      getHint: () => this.#request((step) => api.hint(this.id, step)),
      stopHint: () => api.stop(this.id, this.state.step).catch(() => {}),
      isAutoOn: () => isOn("auto") && this.tabs.isLeading,
    };
    const piece = await chooseMove(this.board, this.state, game, signal);
    await this.#advance(await this.#act(piece, signal), signal);
  }

  async #advance(frame, signal) {
    this.#announce(frame.turn.text);
    logTurn(frame.turn);
    await this.board.advance(frame, signal);
    this.frame = frame;
    this.standings.show(frame);
  }

  /** Ask the server how the game stands. If that fails too, the player can try again. */
  async #recover(error) {
    const stepBefore = this.state.step;
    const viewOrError = () => findGame(this.id, this.#copy).catch((failure) => failure);
    const isTemporary =
      !(error instanceof ApiError) || [NO_ANSWER, NOT_FOUND, OUT_OF_DATE].includes(error.status);
    if (error.status === NO_ANSWER)
      setStatus(null, "Waiting for the server", capitalised(error.message));
    let view = isTemporary ? await viewOrError() : error;
    // A request that never arrived is not sent again by itself, as it would only be lost again.
    const neverArrived = view.step === stepBefore && !view.agentDie;
    if (error.status === NO_ANSWER && neverArrived) view = error;
    while (view instanceof Error) {
      this.signal.throwIfAborted();
      setStatus(null, "The game has stopped, and can be saved", capitalised(view.message));
      await until(this.signal, (retry, signal) => offerButton("Try again", retry, signal));
      setStatus(null, "Waiting for the server");
      view = await viewOrError();
    }
    this.signal.throwIfAborted();
    if (error.status === OUT_OF_DATE && view.step > stepBefore)
      showBriefNotice("This game had moved on in another tab or window");
    this.#catchUp(view);
  }

  async #finish() {
    const { winners, headline, toMove, turn } = this.frame;
    const isAlone = this.people === 1;
    const hasWon = isAlone && winners.includes(this.seats.indexOf("human"));
    const partner = winners.find((player) => this.seats[player] !== "human");
    const you = partner === undefined ? "You" : `You and ${this.names[partner]}`;
    const title = hasWon ? `${you} win!` : headline;
    const results = () => showResults(title, this.table, this.names, this.frame, isAlone);
    setStatus(toMove, title, turn?.text);
    $("transport").hidden = true;
    offerButton("Results", results, this.signal);
    await delay(700, this.signal);
    if (!isDialogOpen()) results();
  }
}

/**
 * This browser's tabs that show one game. Only the one that leads rolls for the computers and plays
 * Auto's moves. A tab leads from when a person acts in it, or from when the leader closes.
 */
class Tabs extends EventTarget {
  isLeading = true;
  #step = 0;

  /** `onStep(step, wasLeading)` is told how far another tab has taken the game. */
  constructor(id, signal, onStep) {
    super();
    this.channel = new BroadcastChannel(`ludo-${id}`);
    this.channel.onmessage = ({ data: { kind, step } }) => {
      if (kind === "opened" && this.isLeading) this.takeLead(this.#step);
      if (kind === "closed") this.takeLead(this.#step);
      if (kind === "leading") {
        onStep(step, this.isLeading);
        this.isLeading = false;
      }
    };
    const leave = () => {
      if (this.isLeading) this.channel.postMessage({ kind: "closed" });
    };
    window.addEventListener("pagehide", leave, { signal });
    signal.addEventListener("abort", () => {
      leave();
      this.channel.close();
    });
    this.channel.postMessage({ kind: "opened" });
  }

  /** Lead, and tell the other tabs which step the game has reached. */
  takeLead(step) {
    this.isLeading = true;
    this.#step = step;
    this.channel.postMessage({ kind: "leading", step });
    this.dispatchEvent(new Event("lead"));
  }
}

/** Pause and step, in a game that only computers play. */
class Playback {
  #isPaused;
  #steps = 0; // Rolls that were asked for while paused.
  #wake = null; // Set while the game waits because it is paused.

  constructor(id, signal) {
    const set = (isPaused, steps) => {
      if ($("transport").hidden) return;
      this.#isPaused = isPaused;
      this.#steps = steps;
      remember("paused", isPaused ? id : "", "sessionStorage");
      showPaused(isPaused);
      this.#wake?.();
    };
    const toggle = () => set(!this.#isPaused, 0);
    const step = ({ repeat }) => {
      // A key that is held asks for a roll only when the last one has been shown.
      if (repeat && !this.#wake) return;
      set(true, this.#isPaused ? this.#steps + 1 : 0);
    };
    set(recall("paused", "", "sessionStorage") === id, 0);
    $("pause").addEventListener("click", toggle, { signal });
    $("step").addEventListener("click", step, { signal });
    onKeys({ " ": toggle, ArrowRight: step }, signal);
  }

  async waitForNextRoll(signal) {
    if (!this.#isPaused) await delay(250, signal);
    while (this.#isPaused && !this.#steps) {
      await until(signal, (done) => (this.#wake = done));
      this.#wake = null;
    }
    if (this.#steps) this.#steps -= 1;
  }
}
