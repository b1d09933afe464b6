// Everything around the board that tells how the game stands: the bar, the panel and the results.
import { $, art, capitalised, colourNames, emblem, emblems, html, icon } from "./page.js";
import { ignoreDoubleTapOn, onKeys, openDialog, percent } from "./page.js";
import { recall, remember, withPaint } from "./page.js";

const LOG_LENGTH = 200;

export function setStatus(colour, title, detail = "") {
  withPaint($("bar"), colour);
  $("status-emblem").replaceChildren(colour ? emblem(colour) : "");
  // Text that is set again would be announced again.
  if ($("status-title").textContent !== title) $("status-title").textContent = title;
  if ($("status-detail").textContent !== detail) $("status-detail").textContent = detail;
}

/** The one thing to do next, by a button in the bar or by Space or Enter, until `signal` aborts. */
export function offerButton(text, action, signal) {
  const button = html("button", { class: "primary", onclick: action }, text);
  $("actions").replaceChildren(button);
  ignoreDoubleTapOn(button);
  onKeys({ " ": action, Enter: action }, signal);
  signal.addEventListener("abort", () => button.remove());
}

/** For an agent that is slow. No key is tied to it, so that a key meant for Roll cannot press it. */
export const stopButton = (onclick) => html("button", { class: "stop", onclick }, "Stop it");

/** Show an agent's error until `signal` aborts. In the panel, it covers nothing. */
export function showFault(message, signal) {
  $("fault").textContent = capitalised(message);
  $("panel").scrollTop = 0;
  signal.addEventListener("abort", () => $("fault").replaceChildren());
}

/** A bar that is this fraction full. */
export function meter(fraction) {
  const fill = html("i");
  fill.style.width = percent(fraction, 1);
  return html("div", { class: "meter" }, fill);
}

/** Each policy's probability of moving each piece. With no policies, the card goes away. */
export function showPolicies(colour, policies = [], onStop = null) {
  const cell = ([piece, chance]) =>
    html(
      "li",
      { "aria-label": `Piece ${Number(piece) + 1}: ${percent(chance)}` },
      icon(art.colours[colour].pieces[piece]),
      html("div", {}, percent(chance), meter(chance)),
    );
  const rows = policies.flatMap(({ label, chances, error, isStopped, isSlow }) => {
    let state = "is thinking…";
    if (chances) state = "would move";
    else if (error) state = `gave no answer: ${error}`;
    else if (isStopped) state = "was stopped";
    const title = html("h2", {}, label, html("small", {}, ` ${state}`));
    if (isSlow) return html("div", { class: "row" }, title, stopButton(onStop));
    return [title, html("ol", {}, ...Object.entries(chances ?? {}).map(cell))];
  });
  withPaint($("policies"), colour).replaceChildren(...rows);
}

/** Lay the page out for one of "empty", "playing", "watching" and "replay". */
export function setLayout(mode) {
  const isReplay = mode === "replay";
  for (const id of ["panel", "speed"]) $(id).hidden = mode === "empty";
  for (const id of ["history", "how-to-play"]) $(id).hidden = isReplay;
  for (const id of ["chances", "back", "scrubber", "how-to-replay"]) $(id).hidden = !isReplay;
  for (const id of ["bubble", "help-rules"]) $(id).hidden = true;
  for (const id of ["file-name", "actions", "log", "agent-notes"]) $(id).replaceChildren();
  $("save").disabled = mode === "empty";
  $("aids").hidden = mode !== "playing";
  $("transport").hidden = mode !== "watching" && !isReplay;
  $("help-title").textContent = isReplay ? "About this replay" : "How to play";
  if ($("evaluations").hidden) $("panel").scrollTop = 0;
}

export function showPaused(paused) {
  $("pause").classList.toggle("paused", paused);
  $("pause").setAttribute("aria-label", paused ? "Play" : "Pause");
}

export function logTurn({ colour, text, legs }) {
  const isNotable = legs.some(({ kind }) => kind !== "walk");
  $("log").prepend(html("li", isNotable ? { class: "notable" } : {}, emblem(colour), text));
  $("log").children[LOG_LENGTH]?.remove();
}

export class Standings {
  constructor(table, names) {
    this.rows = table.players.map(({ colours, name, partner }, player) => {
      const figure = html("small");
      const fill = html("i");
      const line = html(
        "div",
        { class: "line" },
        html("b", { title: name }, names[player]),
        figure,
      );
      const who = html("div", { class: "who" }, line, html("div", { class: "meter" }, fill));
      const badge = emblems(colours);
      badge.setAttribute("role", "img");
      badge.setAttribute("aria-label", colourNames(colours));
      const item = withPaint(html("li", {}, badge, who), colours[0]);
      const note = { class: "partner", role: "img", "aria-label": `partners ${partner}` };
      if (partner) badge.after(html("span", { ...note, title: `With ${partner}` }, emblem(partner)));
      return { item, figure, fill };
    });
    $("players").replaceChildren(...this.rows.map(({ item }) => item));
    $("rules-summary").textContent = table.rulesSummary;
    const topic = ([title, words]) => html("li", {}, html("b", {}, title), words);
    $("rules-text").replaceChildren(...table.rulesText.map(topic));
    $("help-rules").hidden = false;
  }

  /** The meters show the distance travelled, or the chances to win if those are given. */
  show(frame, chances) {
    this.rows.forEach(({ item, figure, fill }, player) => {
      const { place, home, travelled } = frame.standings[player];
      const state = chances ? `${percent(chances[player])} to win` : `${home} home`;
      const current = frame.isOver ? frame.winners : [frame.player];
      item.setAttribute("aria-current", current.includes(player));
      figure.textContent = frame.isOver ? `${place} · ${home}` : state;
      fill.style.width = percent(chances?.[player] ?? travelled, 1);
    });
  }
}

// ---- The end of a game

export function showResults(title, table, names, frame, withWins) {
  const rows = table.players.map((player, index) => ({
    ...player,
    ...frame.standings[index],
    index,
  }));
  rows.sort((a, b) => a.place.localeCompare(b.place));
  const items = rows.map(({ colours, place, home, index }) => {
    const description = `${place}: ${colourNames(colours)}, ${names[index]}, ${home} home`;
    return html(
      "li",
      { class: frame.winners.includes(index) ? "won" : "", "aria-label": description },
      icon(art.medals[place], { class: "medal", viewBox: "-1.15 -1.15 2.3 2.3" }),
      emblems(colours),
      html("b", {}, names[index]),
      html("small", {}, `${home} home`),
    );
  });
  $("results-title").textContent = title;
  $("places").replaceChildren(...items);
  const wins = $("results").querySelector(".wins");
  if (withWins) showWins(wins);
  else wins.replaceChildren();
  openDialog($("results"));
  ignoreDoubleTapOn(...$("results").querySelectorAll("button"));
}

// ---- Wins against each computer level. They are kept in this browser and never sent anywhere.

const LEVELS = ["easy", "normal", "hard", "champion"];
const GAMES_REMEMBERED = 300; // More than the server keeps open, so a reload never counts twice.

const storedWins = () => recall("wins", []).filter((row) => typeof row?.level === "string");

/** Count a game of one person against computers, once for each level among its rivals. */
export function countGame(id, levels, won) {
  const counted = recall("counted", []);
  if (counted.includes(id)) return;
  const rows = storedWins();
  for (const level of new Set(levels)) {
    if (!rows.some((row) => row.level === level)) rows.push({ level, won: 0, played: 0 });
    const row = rows.find((each) => each.level === level);
    row.played += 1;
    row.won += Number(won);
  }
  remember("wins", rows);
  remember("counted", [id, ...counted].slice(0, GAMES_REMEMBERED));
}

export const seatLabel = (seat, label = seat) =>
  LEVELS.includes(seat) ? capitalised(seat) : label;

export function showWins(container) {
  const rows = storedWins();
  const tiles = [...new Set([...LEVELS, ...rows.map((row) => row.level)])].map((level) => {
    const { won = 0, played = 0 } = rows.find((row) => row.level === level) ?? {};
    return html(
      "li",
      {},
      html("small", {}, seatLabel(level)),
      html("b", {}, `${won} of ${played}`),
    );
  });
  const heading = html("h3", {}, "Your wins ", html("small", {}, "kept in this browser"));
  container.replaceChildren(...(rows.length ? [heading, html("ol", {}, ...tiles)] : []));
}
