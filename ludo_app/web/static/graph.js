// Each player's chance to win through a game, with its blunders marked.
import { art } from "./art.js";
import { $, drawing, svg } from "./dom.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [30, 334, 6, 114];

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
    const curves = looks.map(({ paint }, player) => {
      const points = chances.map(
        (row, roll) => `${this.x(roll).toFixed(1)},${y(row[player]).toFixed(1)}`,
      );
      return svg("polyline", { class: "curve", stroke: paint, points: points.join(" ") });
    });
    const marks = blunders.map((blunder) => {
      const { roll, player } = blunder;
      const transform = `translate(${this.x(roll)} ${y(chances[roll][player])}) scale(13)`;
      const mark = drawing(looks[player].emblem, { class: "blunder", transform });
      mark.append(
        svg("circle", { r: 0.8, fill: "transparent" }),
        svg("title", {}, `Blunder at roll ${roll}`),
      );
      mark.addEventListener("click", (event) => {
        event.stopPropagation();
        onBlunder(blunder);
      });
      return mark;
    });
    this.cursor = svg("path", { class: "cursor" });
    $("graph").replaceChildren(...grid, ...curves, this.cursor, ...marks);

    const seek = ({ clientX, clientY }) => {
      const { x } = new DOMPoint(clientX, clientY).matrixTransform(
        $("graph").getScreenCTM().inverse(),
      );
      onSeek(Math.round((rolls * (x - LEFT)) / (RIGHT - LEFT)));
    };
    $("graph").addEventListener("click", seek, { signal });
  }

  show(roll) {
    this.cursor.setAttribute("d", `M${this.x(roll)} ${TOP}V${BOTTOM}`);
  }
}
