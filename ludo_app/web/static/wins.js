// Wins against each computer level. They are kept in this browser and never sent anywhere.
import { capitalised, html } from "./dom.js";
import { recall, remember } from "./memory.js";

const LEVELS = ["easy", "normal", "hard", "champion"];
const GAMES_REMEMBERED = 300; // More than the server keeps open, so a reload never counts twice.

const stored = () => recall("wins", []).filter((row) => typeof row?.level === "string");

/** Count a game of one person against computers, once for each level among its rivals. */
export function countGame(id, levels, won) {
  const counted = recall("counted", []);
  if (counted.includes(id)) return;
  const rows = stored();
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
  const rows = stored();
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
