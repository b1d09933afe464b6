// Everything around the board that tells how the game stands.
import { colourNames, emblem, emblems, tinted } from "./art.js";
import { $, html, percent } from "./dom.js";

const LOG_LENGTH = 200;

export function setStatus(colour, title, detail = "") {
  tinted($("bar"), colour);
  $("status-emblem").replaceChildren(colour ? emblem(colour) : "");
  $("status-title").textContent = title;
  $("status-detail").textContent = detail;
}

/** Lay the page out for one of "empty", "playing", "watching" and "replay". */
export function setLayout(mode) {
  $("panel").hidden = $("speed").hidden = $("save").disabled = mode === "empty";
  $("aids").hidden = mode !== "playing";
  $("transport").hidden = mode !== "watching" && mode !== "replay";
  $("history").hidden = mode === "replay";
  $("chances").hidden = $("back").hidden = $("scrubber").hidden = mode !== "replay";
  $("bubble").hidden = true;
  $("file-name").replaceChildren();
  $("actions").replaceChildren();
  $("log").replaceChildren();
  $("panel").scrollTop = 0;
}

export function showPaused(paused) {
  $("pause").classList.toggle("paused", paused);
  $("pause").setAttribute("aria-label", paused ? "Play" : "Pause");
}

export function logTurn({ colour, text, victim }) {
  $("log").prepend(html("li", victim ? { class: "notable" } : {}, emblem(colour), text));
  $("log").children[LOG_LENGTH]?.remove();
}

export class Standings {
  constructor(table, names) {
    this.rows = table.players.map(({ colours, name }, player) => {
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
      const partner = table.rules.teams && table.players[(player + 2) % 4].colours[0];
      const note = { class: "partner", role: "img", "aria-label": `partners ${partner}` };
      if (partner) badge.after(html("span", { ...note, title: `With ${partner}` }, emblem(partner)));
      return { item, figure, fill };
    });
    $("players").replaceChildren(...this.rows.map(({ item }) => item));
    $("rules-summary").textContent = table.rulesSummary;
  }

  /** The meters show the distance travelled, or the chances to win if those are given. */
  show(frame, chances) {
    this.rows.forEach(({ item, figure, fill }, player) => {
      const { place, home, travelled } = frame.standings[player];
      const state = chances ? `${percent(chances[player])} to win` : `${home} home`;
      const current = frame.winner === null ? [frame.player] : frame.winners;
      item.setAttribute("aria-current", current.includes(player));
      figure.textContent = frame.winner === null ? state : `${place} · ${home}`;
      fill.style.width = percent(chances?.[player] ?? travelled, 1);
    });
  }
}
