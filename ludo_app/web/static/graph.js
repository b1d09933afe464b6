// Each player's chance to win through a game, with its blunders marked.
import { art } from "./art.js";
import { $, drawing, pointIn, svg } from "./dom.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [30, 334, 6, 114];
const MARK = 13;

/** The place nearest to (x, y) that no earlier mark covers. */
function freePlace(x, y, taken) {
  for (let step = 0; ; step++) {
    const [row, column] = [step % 17, Math.floor(step / 17)];
    const place = [x - MARK * column, y + MARK * Math.ceil(row / 2) * (row % 2 ? -1 : 1)];
    const isClear = ([a, b]) => Math.hypot(a - place[0], b - place[1]) >= MARK - 0.01;
    if (place[1] >= TOP && place[1] <= BOTTOM && taken.every(isClear)) return place;
  }
}

export class Graph {
  /** `onSeek(roll)` and `onBlunder(blunder)` answer clicks. */
  constructor({ table, chances, blunders }, signal, { onSeek, onBlunder }) {
    const rolls = Math.max(1, chances.length - 1);
    this.x = (roll) => LEFT + ((RIGHT - LEFT) * roll) / rolls;
    const y = (chance) => BOTTOM - (BOTTOM - TOP) * chance;
    const looks = table.players.map(({ colours }) => art.colours[colours[0]]);

    const grid = [0, 0.5, 1].flatMap((chance) => [
      svg("path", { class: "grid", d: `M${LEFT} ${y(chance)}H${RIGHT}` }),
      svg("text", { x: LEFT - 4, y: y(chance) + 3, "text-anchor": "end" }, `${100 * chance}%`),
    ]);
    grid.push(svg("text", { x: LEFT, y: BOTTOM + 14 }, "Start"));
    grid.push(
      svg("text", { x: RIGHT, y: BOTTOM + 14, "text-anchor": "end" }, `Roll ${chances.length - 1}`),
    );
    const curves = looks.flatMap(({ paint }, player) => {
      if (table.players[player].team !== player) return []; // Partners share one chance.
      const points = chances.map(
        (row, roll) => `${this.x(roll).toFixed(1)},${y(row[player]).toFixed(1)}`,
      );
      return svg("polyline", { class: "curve", stroke: paint, points: points.join(" ") });
    });
    const [places, stems] = [[], []];
    const marks = blunders.map(({ roll, player }) => {
      const point = [this.x(roll), y(chances[roll][player])];
      places.push(freePlace(...point, places));
      stems.push(svg("path", { class: "stem", d: `M${point}L${places.at(-1)}` }));
      const transform = `translate(${places.at(-1)}) scale(${MARK})`;
      const mark = drawing(looks[player].emblem, { class: "blunder", transform });
      mark.append(svg("title", {}, `Blunder at roll ${roll}`));
      return mark;
    });
    this.cursor = svg("path", { class: "cursor" });
    $("graph").replaceChildren(...grid, ...curves, ...stems, this.cursor, ...marks);

    const seek = (event) => {
      const point = pointIn($("graph"), event);
      const distances = places.map(([a, b]) => Math.hypot(a - point.x, b - point.y));
      const least = Math.min(...distances);
      if (least <= 0.8 * MARK) onBlunder(blunders[distances.indexOf(least)]);
      else onSeek(Math.round((rolls * (point.x - LEFT)) / (RIGHT - LEFT)));
    };
    $("graph").addEventListener("click", seek, { signal });
  }

  show(roll) {
    this.cursor.setAttribute("d", `M${this.x(roll)} ${TOP}V${BOTTOM}`);
  }
}
