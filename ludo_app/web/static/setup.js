// The new-game form. The server lists its rules and agents, and settles each change to it.
import { api } from "./api.js";
import { colourNames, emblems } from "./art.js";
import { $, capitalised, complain, html, openDialog } from "./dom.js";
import { forget, unfinishedGames } from "./kept.js";
import { showWins } from "./wins.js";

const HUMAN = "human";

// Which seats are people in each kind of game.
const MODES = {
  "Vs computer": (seat) => seat === 0,
  "Pass and play": () => true,
  Watch: () => false,
};

const same = (a, b) => String(a) === String(b);

function segments(id, labels, onChoose) {
  const radio = (text, index) =>
    html(
      "label",
      {},
      html("input", { type: "radio", name: id, onchange: () => onChoose(index) }),
      text,
    );
  $(id).replaceChildren(...labels.map(radio));
}

const check = (id, chosen) =>
  $(id)
    .querySelectorAll("input")
    .forEach((input, index) => (input.checked = index === chosen));

export function nameOfGame({ title, record }) {
  const rolls = JSON.parse(record).turns.length;
  return `${title} · ${rolls} ${rolls === 1 ? "roll" : "rolls"}`;
}

/** The games to go back to, each with a button to drop it. */
function showUnfinished() {
  const row = (game) => {
    const name = nameOfGame(game);
    const onclick = () => confirm(`Forget this game?\n${name}`) && (forget(game.id), showUnfinished());
    const drop = { type: "button", class: "round", "aria-label": `Forget ${name}`, onclick };
    const link = html("a", { href: `#game=${game.id}` }, html("span", {}, name), "Carry on");
    link.addEventListener("click", () => location.hash === link.hash && $("setup").close());
    return html("li", {}, link, html("button", drop, "✕"));
  };
  const rows = unfinishedGames().map(row);
  $("unfinished").hidden = !rows.length;
  $("unfinished-games").replaceChildren(...rows);
}

export class Setup {
  #settled = Promise.resolve(); // Once the server has answered every change so far.

  constructor(options) {
    const { counts, presets, topics, rival, form } = (this.options = options);
    this.form = form;
    this.seats = form.seats.map((_, seat) => (seat ? rival : HUMAN));
    segments("modes", Object.keys(MODES), (index) => this.#setMode(Object.values(MODES)[index]));
    segments("counts", counts.map(String), (index) => this.#change({ players: counts[index] }));
    segments("presets", presets.map(capitalised), (n) => this.#change({ preset: presets[n] }));
    for (const { title, fields } of topics)
      $("house-rules").append(html("h3", {}, title), ...fields.map((field) => this.#row(field)));
    this.#show();
  }

  /** The rules and the seats, once they are settled. */
  async choice() {
    await this.#settled;
    return [this.form.rules, this.#seated];
  }

  get #seated() {
    const fit = (seat) => (Object.hasOwn(this.form.unfit, seat) ? "normal" : seat);
    return this.seats.slice(0, this.form.seats.length).map(fit);
  }

  /** Start from a game's own rules and seats. */
  adopt(rules, seats) {
    this.#settle(async () => {
      this.form = await api.form(rules, {});
      this.seats.splice(0, seats.length, ...seats);
    });
  }

  open() {
    showUnfinished();
    showWins($("setup").querySelector(".wins"));
    openDialog($("setup"));
  }

  #change(changes) {
    this.#settle(async () => {
      const before = this.#seated;
      this.form = await api.form(this.form.rules, changes);
      // A new seat is a person's only if all the others are.
      const allPeople = before.every((seat) => seat === HUMAN);
      for (let seat = before.length; seat < this.form.seats.length; seat++)
        if (!this.seats[seat] || allPeople !== (this.seats[seat] === HUMAN))
          this.seats[seat] = allPeople ? HUMAN : this.options.rival;
    });
  }

  /** Changes take their turn, and the form is drawn after the last. Until then, seats may move. */
  #settle(change) {
    $("seats").disabled = true;
    const failed = (error) => $("setup").open && complain(error.message, error.status);
    const settled = (this.#settled = this.#settled.then(change).catch(failed));
    settled.then(() => settled === this.#settled && this.#show());
  }

  #setMode(isHuman) {
    const computer = (seat) => (seat === HUMAN ? this.options.rival : seat);
    this.#settle(() => {
      this.seats = this.seats.map((seat, index) => (isHuman(index) ? HUMAN : computer(seat)));
    });
  }

  #row({ name, label, choices }) {
    const isSwitch = typeof choices[0].value === "boolean";
    const control = isSwitch
      ? html("input", { type: "checkbox", role: "switch" })
      : html("select", {}, ...choices.map((choice) => html("option", {}, choice.label)));
    control.id = `rule-${name}`;
    control.setAttribute("aria-describedby", `help-${name}`);
    control.addEventListener("change", () =>
      this.#change({ [name]: isSwitch ? control.checked : choices[control.selectedIndex].value }),
    );
    const explanation = html("span", { class: "help", id: `help-${name}` });
    const title = html("label", { for: control.id }, label);
    return html("div", { class: "row" }, title, control, explanation);
  }

  #show() {
    const { counts, presets, topics, agents } = this.options;
    const { rules, preset, help, adjusted, seats, unfit } = this.form;
    for (const { name, choices } of topics.flatMap(({ fields }) => fields)) {
      const chosen = choices.findIndex(({ value }) => same(value, rules[name]));
      const control = $(`rule-${name}`);
      if (control.type === "checkbox") control.checked = rules[name];
      else control.selectedIndex = chosen;
      $(`help-${name}`).textContent = choices[chosen].help;
    }
    check("presets", presets.indexOf(preset));
    check("counts", counts.indexOf(rules.players));
    $("preset-help").textContent = help;
    $("setup").querySelector(".notice").textContent = adjusted;
    const why = ({ id, label }) =>
      html("p", { class: "help" }, `${label} is not offered: ${unfit[id]}.`);
    $("unfit").replaceChildren(...agents.filter(({ id }) => Object.hasOwn(unfit, id)).map(why));
    $("seats").replaceChildren(...seats.map((seat, index) => this.#seatRow(seat, index)));
    $("seats").disabled = false;
    this.#showMode();
  }

  #showMode() {
    const fits = (isHuman) => this.#seated.every((seat, n) => (seat === HUMAN) === isHuman(n));
    check("modes", Object.values(MODES).findIndex(fits));
  }

  #seatRow({ colours, partner }, seat) {
    const offered = this.options.agents.filter(({ id }) => !Object.hasOwn(this.form.unfit, id));
    const agents = [{ id: HUMAN, label: "Human" }, ...offered];
    const options = agents.map(({ id, label }) => html("option", { value: id }, label));
    const select = html("select", { "aria-label": `${colourNames(colours)} seat` }, ...options);
    select.value = this.#seated[seat];
    select.addEventListener("change", () => {
      this.seats[seat] = select.value;
      this.#showMode();
    });
    const team = partner ? html("small", {}, ` with ${partner}`) : "";
    const name = html("b", {}, colourNames(colours), team);
    return html("div", { class: "row" }, emblems(colours), name, select);
  }
}
