// Everything around the board that tells how the game stands.
import { art, colourNames, emblem, emblems, tinted } from "./art.js";
import { $, html, icon, onKeys, percent } from "./dom.js";
import { holdBack } from "./double-taps.js";

const LOG_LENGTH = 200;

export function setStatus(colour, title, detail = "") {
  tinted($("bar"), colour);
  $("status-emblem").replaceChildren(colour ? emblem(colour) : "");
  // Text that is set again would be announced again.
  for (const [part, text] of [[$("status-title"), title], [$("status-detail"), detail]])
    if (part.textContent !== text) part.textContent = text;
}

/** The one thing to do next, by a button in the bar or by Space or Enter, until `signal` aborts. */
export function offerButton(text, action, signal) {
  const button = html("button", { class: "primary", onclick: action }, text);
  $("actions").replaceChildren(button);
  holdBack(button);
  onKeys({ " ": action, Enter: action }, signal);
  signal.addEventListener("abort", () => button.remove());
}

/** A bar that is this fraction full. */
export function meter(fraction) {
  const fill = html("i");
  fill.style.width = percent(fraction, 1);
  return html("div", { class: "meter" }, fill);
}

/** How often each trained policy would move each piece. With none, the card goes away. */
export function showPolicies(colour, policies = []) {
  const cell = ([piece, chance]) =>
    html(
      "li",
      { "aria-label": `Piece ${Number(piece) + 1}: ${percent(chance)}` },
      icon(art.colours[colour].pieces[piece]),
      html("div", {}, percent(chance), meter(chance)),
    );
  const rows = policies.flatMap(({ label, chances, error }) => [
    html("h2", {}, label, html("small", {}, error ? ` gave no answer: ${error}` : " would move")),
    html("ol", {}, ...Object.entries(chances ?? {}).map(cell)),
  ]);
  tinted($("policies"), colour).replaceChildren(...rows);
}

/** Lay the page out for one of "empty", "playing", "watching" and "replay". */
export function setLayout(mode) {
  $("panel").hidden = $("speed").hidden = $("save").disabled = mode === "empty";
  $("aids").hidden = mode !== "playing";
  $("transport").hidden = mode !== "watching" && mode !== "replay";
  $("history").hidden = mode === "replay";
  $("chances").hidden = $("back").hidden = $("scrubber").hidden = mode !== "replay";
  $("how-to-play").hidden = mode === "replay";
  $("how-to-replay").hidden = mode !== "replay";
  $("help-title").textContent = mode === "replay" ? "About this replay" : "How to play";
  $("bubble").hidden = $("help-rules").hidden = true;
  $("file-name").replaceChildren();
  $("actions").replaceChildren();
  $("log").replaceChildren();
  $("panel").scrollTop = 0;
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
      const [figure, fill] = [html("small"), html("i")];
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
      const item = tinted(html("li", {}, badge, who), colours[0]);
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
