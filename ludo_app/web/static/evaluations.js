// A run's evaluations, each with its game of the same deal.
import { $, html, onKeys, percent } from "./dom.js";
import { recall, remember } from "./memory.js";
import { meter } from "./panel.js";

const shortly = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** `show(index)` puts the game of one evaluation on the board. */
export function showEvaluations({ name, evaluations }, show) {
  const key = `evaluation.${location.pathname}`;
  const most = Math.max(...evaluations.map(({ loss }) => loss)) || 1;
  let current;
  const choose = (index) => {
    const isFocused = buttons.includes(document.activeElement);
    current = Math.min(Math.max(index, 0), evaluations.length - 1);
    remember(key, current, "sessionStorage");
    show(current);
    const steps = evaluations[current].steps.toLocaleString("en");
    $("file-name").textContent = `${name} after ${steps} steps`;
    buttons.forEach((button, n) => button.setAttribute("aria-current", n === current));
    buttons[current].scrollIntoView({ block: "nearest" });
    if (isFocused) buttons[current].focus();
  };
  const buttons = evaluations.map(({ steps, winRate, ci95, games, loss, won }, index) => {
    const interval = ci95.map((end) => percent(end, 1)).join(" to ");
    const title =
      `After ${steps.toLocaleString("en")} steps it won ${percent(winRate, 1)} of ` +
      `${games.toLocaleString("en")} games (95% interval ${interval}). In this game, which it ` +
      `${won ? "won" : "lost"}, its moves gave away ${percent(loss, 1)} of win chance.`;
    return html(
      "button",
      { title, "aria-label": title, onclick: () => choose(index) },
      html("b", {}, shortly.format(steps)),
      html("div", { class: "gain" }, percent(winRate), meter(winRate)),
      html("div", { class: "loss" }, percent(loss), meter(loss / most)),
      html("small", {}, won ? "won" : "lost"),
    );
  });
  $("evaluation-list").replaceChildren(...buttons.map((button) => html("li", {}, button)));
  $("evaluations").hidden = $("how-to-compare").hidden = false;
  onKeys({ ArrowUp: () => choose(current - 1), ArrowDown: () => choose(current + 1) });
  choose(recall(key, 0, "sessionStorage"));
}
