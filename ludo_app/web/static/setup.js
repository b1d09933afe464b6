// The new-game form, built from the server's list of rules and agents.
import { colourNames, emblems } from "./art.js";
import { $, capitalised, html, openDialog } from "./dom.js";
import { showWins } from "./wins.js";

const HUMAN = "human";
const MOST_SEATS = 4;
const SIZE = ["players", "pieces", "two_colours", "teams"]; // A preset leaves these alone.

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

export class Setup {
  constructor(options) {
    this.options = options;
    this.rules = { ...options.rules };
    this.seats = Array.from({ length: MOST_SEATS }, (_, seat) => (seat ? options.rival : HUMAN));
    this.counts = [...new Set(options.lineups.map(({ seats }) => seats.length))];
    segments("modes", Object.keys(MODES), (index) => this.#setMode(Object.values(MODES)[index]));
    segments("counts", this.counts.map(String), (index) => this.#setPlayers(this.counts[index]));
    segments(
      "presets",
      options.presets.map(({ name }) => capitalised(name)),
      (index) => {
        const size = Object.fromEntries(SIZE.map((name) => [name, this.rules[name]]));
        this.#change({ ...options.presets[index].rules, ...size });
      },
    );
    this.controls = options.fields.map((field) => this.#addField(field));
  }

  get choice() {
    const fit = (seat) => (this.#whyUnfit(seat) ? "normal" : seat);
    return { rules: this.rules, seats: this.seats.slice(0, this.rules.players).map(fit) };
  }

  /** Start from a game's own rules and seats. */
  adopt(rules, seats) {
    this.rules = { ...rules };
    this.seats.splice(0, seats.length, ...seats);
  }

  open() {
    this.#change({});
    showWins($("setup").querySelector(".wins"));
    openDialog($("setup"));
  }

  #addField({ name, label, help, choices }) {
    const isSwitch = typeof choices[0].value === "boolean";
    const control = isSwitch
      ? html("input", { type: "checkbox", role: "switch" })
      : html("select", {}, ...choices.map((choice) => html("option", {}, choice.label)));
    control.id = `rule-${name}`;
    control.setAttribute("aria-describedby", `help-${name}`);
    control.addEventListener("change", () =>
      this.#change({ [name]: isSwitch ? control.checked : choices[control.selectedIndex].value }),
    );
    const explanation = html("span", { class: "help", id: `help-${name}` }, help);
    const words = html("div", {}, html("label", { for: control.id }, label), explanation);
    $("house-rules").append(html("div", { class: "row" }, words, control));
    return control;
  }

  #setMode(isHuman) {
    const computer = (seat) => (seat === HUMAN ? this.options.rival : seat);
    this.seats = this.seats.map((seat, index) => (isHuman(index) ? HUMAN : computer(seat)));
    this.#change({});
  }

  /** A new seat is a person's only if all the others are. */
  #setPlayers(players) {
    const allPeople = this.choice.seats.every((seat) => seat === HUMAN);
    for (let seat = this.rules.players; seat < players; seat++)
      if (allPeople !== (this.seats[seat] === HUMAN))
        this.seats[seat] = allPeople ? HUMAN : this.options.rival;
    this.#change({ players });
  }

  #lineup(twoColours, teams) {
    const fits = (lineup) =>
      lineup.seats.length === this.rules.players &&
      lineup.twoColours === twoColours &&
      lineup.teams === teams;
    return this.options.lineups.find(fits);
  }

  #whyUnfit(id) {
    const applies = ({ rules }) => SIZE.every((name) => rules[name] === this.rules[name]);
    return this.options.agents.find((agent) => agent.id === id)?.unfit?.find(applies)?.reason;
  }

  #change(changes) {
    const { fields, presets, agents } = this.options;
    const rules = Object.assign(this.rules, changes);
    rules.two_colours &&= Boolean(this.#lineup(true, false));
    rules.teams &&= Boolean(this.#lineup(false, true));
    $("rule-two_colours").disabled = !this.#lineup(true, false);
    $("rule-teams").disabled = !this.#lineup(false, true);
    const unfit = agents.filter(({ id }) => this.#whyUnfit(id));
    $("unfit").replaceChildren(
      ...unfit.map(({ id, label }) =>
        html("p", { class: "help" }, `${label} is not offered: ${this.#whyUnfit(id)}.`),
      ),
    );
    fields.forEach(({ name, choices }, index) => {
      const control = this.controls[index];
      if (control.type === "checkbox") control.checked = rules[name];
      else control.selectedIndex = choices.findIndex(({ value }) => same(value, rules[name]));
      const help = choices[control.selectedIndex]?.help;
      if (help) $(`help-${name}`).textContent = help;
    });
    const preset = presets.findIndex((each) =>
      fields.every(({ name }) => SIZE.includes(name) || same(each.rules[name], rules[name])),
    );
    check("presets", preset);
    check("counts", this.counts.indexOf(rules.players));
    $("preset-help").textContent = presets[preset]?.help ?? "Your own house rules.";
    $("seats").replaceChildren(
      ...this.#lineup(rules.two_colours, rules.teams).seats.map((...seat) => this.#seatRow(...seat)),
    );
    this.#showMode();
  }

  #showMode() {
    const fits = (isHuman) =>
      this.choice.seats.every((seat, index) => (seat === HUMAN) === isHuman(index));
    check("modes", Object.values(MODES).findIndex(fits));
  }

  #seatRow(colours, seat, allColours) {
    const offered = this.options.agents.filter(({ id }) => !this.#whyUnfit(id));
    const agents = [{ id: HUMAN, label: "Human" }, ...offered];
    const partner = this.rules.teams ? [html("small", {}, ` with ${allColours[(seat + 2) % 4]}`)] : [];
    const options = agents.map(({ id, label }) => html("option", { value: id }, label));
    const select = html("select", { "aria-label": `${colourNames(colours)} seat` }, ...options);
    select.value = this.choice.seats[seat];
    select.addEventListener("change", () => {
      this.seats[seat] = select.value;
      this.#showMode();
    });
    return html(
      "div",
      { class: "row" },
      emblems(colours),
      html("b", {}, colourNames(colours), ...partner),
      select,
    );
  }
}
