// The end of a game, with every place.
import { art, colourNames, emblems } from "./art.js";
import { $, html, icon, openDialog } from "./dom.js";
import { holdBack } from "./double-taps.js";
import { showWins } from "./wins.js";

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
  holdBack(...$("results").querySelectorAll("button"));
}
