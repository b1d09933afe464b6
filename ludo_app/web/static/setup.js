// The new-game form. The server lists its rules and agents, and checks each change to it.
import { $, capitalised, colourNames, emblems, html, openDialog, showProblem } from "./page.js";
import { showWins } from "./panel.js";
import { api, forgetGame, unfinishedGames } from "./server.js";

const HUMAN = "human";

// Which colours are people in each kind of game.
const MODES = {
  "Vs computer": (colour) => colour === "red",
  "Pass and play": () => true,
  Watch: () => false,
};

/** Each seat's colour, or with two colours each, its first. */
const coloursOf = (form) => form.seats.map(({ colours }) => colours[0]);

/** Fill a group of radio buttons. */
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

function check(id, chosen) {
  for (const [index, input] of $(id).querySelectorAll("input").entries())
    input.checked = index === chosen;
}

export function nameOfGame({ title, record }) {
  const rolls = JSON.parse(record).turns.length;
  return `${title} · ${rolls} ${rolls === 1 ? "roll" : "rolls"}`;
}

/** The games to go back to, each with a button to drop it. */
function showUnfinished() {
  const row = (game) => {
    const name = nameOfGame(game);
    const onclick = () => {
      if (!confirm(`Forget this game?\n${name}`)) return;
      forgetGame(game.id);
      showUnfinished();
    };
    const drop = { type: "button", class: "round", "aria-label": `Forget ${name}`, onclick };
    const link = html("a", { href: `#game=${game.id}` }, html("span", {}, name), "Carry on");
    link.addEventListener("click", () => {
      if (location.hash === link.hash) $("setup").close();
    });
    return html("li", {}, link, html("button", drop, "✕"));
  };
  const rows = unfinishedGames().map(row);
  $("unfinished").hidden = !rows.length;
  $("unfinished-games").replaceChildren(...rows);
}

export class Setup {
  #settled = Promise.resolve(); // Resolves when the server has answered every change so far.
  #agents = {}; // By colour, since yellow is the second seat of two but the third of four.

  constructor(options) {
    const { counts, presets, topics, rival, form } = options;
    this.options = options;
    this.form = form;
    for (const colour of coloursOf(form)) this.#agents[colour] = colour === "red" ? HUMAN : rival;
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

  /** Who is in each seat. Normal stands in for an agent that cannot play these rules. */
  get #seated() {
    const agents = coloursOf(this.form).map((colour) => this.#agents[colour]);
    return agents.map((agent) => (Object.hasOwn(this.form.unfit, agent) ? "normal" : agent));
  }

  /** Start from a game's own rules and seats. */
  adopt(rules, seats) {
    this.#settle(async () => {
      this.form = await api.form(rules, {});
      for (const [seat, colour] of coloursOf(this.form).entries())
        this.#agents[colour] = seats[seat];
    });
  }

  open() {
    showUnfinished();
    showWins($("setup").querySelector(".wins"));
    openDialog($("setup"));
  }

  #change(changes) {
    this.#settle(async () => {
      const coloursBefore = coloursOf(this.form);
      const areAllPeople = this.#seated.every((agent) => agent === HUMAN);
      this.form = await api.form(this.form.rules, changes);
      // A seat that is added is a person's only if all the others are.
      for (const colour of coloursOf(this.form))
        if (!coloursBefore.includes(colour)) this.#setSeat(colour, areAllPeople);
    });
  }

  /** Changes are made in order, and the form is drawn after the last. Until then, seats are locked. */
  #settle(change) {
    $("seats").disabled = true;
    const settled = this.#settled.then(change).catch((error) => {
      if ($("setup").open) showProblem(error.message, error.status);
    });
    this.#settled = settled;
    settled.then(() => {
      if (settled === this.#settled) this.#show();
    });
  }

  #setMode(isHuman) {
    this.#settle(() => {
      for (const colour of coloursOf(this.form)) this.#setSeat(colour, isHuman(colour));
    });
  }

  /** A computer's seat keeps the level that it had. */
  #setSeat(colour, isHuman) {
    if (isHuman) this.#agents[colour] = HUMAN;
    else if ((this.#agents[colour] ?? HUMAN) === HUMAN) this.#agents[colour] = this.options.rival;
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
      const chosen = choices.findIndex(({ value }) => String(value) === String(rules[name]));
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
    const fits = (isHuman) =>
      coloursOf(this.form).every((colour) => (this.#agents[colour] === HUMAN) === isHuman(colour));
    check("modes", Object.values(MODES).findIndex(fits));
  }

  #seatRow({ colours, partner }, seat) {
    const offered = this.options.agents.filter(({ id }) => !Object.hasOwn(this.form.unfit, id));
    const agents = [{ id: HUMAN, label: "Human" }, ...offered];
    const options = agents.map(({ id, label }) => html("option", { value: id }, label));
    const select = html("select", { "aria-label": `${colourNames(colours)} seat` }, ...options);
    select.value = this.#seated[seat];
    select.addEventListener("change", () => {
      this.#agents[colours[0]] = select.value;
      this.#showMode();
    });
    const team = partner ? html("small", {}, ` with ${partner}`) : "";
    const name = html("b", {}, colourNames(colours), team);
    return html("div", { class: "row" }, emblems(colours), name, select);
  }
}
