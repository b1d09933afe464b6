// Start-up, and the choice of what the tab shows. Its address says which: #game=ID or #replay.
// A replay lives in its own entry of the tab's history, so Back and a reload both find it.
import { LiveGame } from "./live.js";
import { $, art, capitalised, clearProblem, closeDialogs, drawing, html } from "./page.js";
import { ignoreAbort, isOn, onChangeInOtherTab, onKeys, openDialog } from "./page.js";
import { recall, remember, showNotice, showProblem } from "./page.js";
import { offerButton, setLayout, setStatus } from "./panel.js";
import { Replay, showEvaluations } from "./replay.js";
import { api, ApiError, findGame, keptGame, pushedOutBy } from "./server.js";
import { nameOfGame, Setup } from "./setup.js";

let scene = new AbortController(); // A scene is one game, one replay or the empty board.
let scenesRequested = 0;
let shown; // The game or the replay on show, which has its saved form as `record`.
let setup;

/** An event handler that shows the server's refusals. */
const attempt = (action) => (event) =>
  action(event).catch((error) =>
    error instanceof ApiError ? showProblem(error.message, error.status) : ignoreAbort(error),
  );

/** Wait for what a new scene needs, unless the player asks for another scene meanwhile. */
async function unlessOvertaken(needed) {
  scenesRequested += 1;
  const number = scenesRequested;
  const [outcome] = await Promise.allSettled([needed]);
  if (number !== scenesRequested) throw new DOMException("overtaken", "AbortError");
  if (outcome.status === "rejected") throw outcome.reason;
  return outcome.value;
}

function nextScene() {
  scene.abort();
  scene = new AbortController();
  closeDialogs();
  clearProblem();
  document.activeElement.blur();
  $("resume").hidden = !recall("unfinished", "", "sessionStorage");
  return scene.signal;
}

function showEmptyBoard() {
  const signal = nextScene();
  setLayout("empty");
  $("board").replaceChildren(drawing(art.board));
  return signal;
}

function showWelcome() {
  offerButton("Set up a game", () => setup.open(), showEmptyBoard());
  setStatus(null, "Ready when you are", "Start a game, or open a saved one");
  setup.open();
}

/** For a game that this browser has a copy of, and that the server will not open. */
function showRefusedGame(copy, reason) {
  offerButton("Try again", attempt(followAddress), showEmptyBoard());
  setStatus(null, "The game cannot go on, but can be saved", capitalised(reason));
  shown = copy;
  $("save").disabled = false;
}

function showGame(view, isNew = false) {
  const onChange = ({ id, isOver }) => remember("unfinished", isOver ? "" : id, "sessionStorage");
  setup.adopt(view.table.rules, view.seats);
  shown = new LiveGame(view, nextScene(), isNew, onChange);
  $("resume").hidden = true;
  shown.run().catch(ignoreAbort);
}

function showReplay(replay, { key, name }) {
  shown = replay;
  new Replay(replay, nextScene(), key, name);
}

async function analysed(saved, name) {
  const done = showNotice(`Analysing ${name ?? "the game"}…`);
  return unlessOvertaken(api.replay(saved)).finally(done);
}

async function followAddress() {
  const id = location.hash.match(/^#game=([\w-]+)$/)?.[1];
  const entry = location.hash === "#replay" && history.state;
  scene.abort();
  try {
    if (id) showGame(await unlessOvertaken(findGame(id)));
    else if (entry?.record) showReplay(await analysed(entry.record, entry.name), entry);
    else await unlessOvertaken(null).then(showWelcome);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const copy = id ? keptGame(id) : entry;
    if (copy) return showRefusedGame(copy, error.message);
    showWelcome();
    throw error;
  }
}

async function startGame(rules, seats) {
  const lost = pushedOutBy(seats);
  const question = "This browser has no room for another game. Forget the oldest?";
  if (lost && !confirm(`${question}\n${nameOfGame(lost)}`)) return;
  const view = await unlessOvertaken(api.open(rules, seats).then(({ id }) => findGame(id)));
  history.pushState(null, "", `#game=${view.id}`);
  showGame(view, true);
}

async function review(saved, name) {
  const replay = await analysed(saved, name);
  history.pushState({ record: replay.record, name, key: String(Date.now()) }, "", "#replay");
  showReplay(replay, history.state);
}

async function openFile() {
  const [file] = $("file").files;
  try {
    if (file) await review(file, file.name);
  } catch (error) {
    throw error instanceof ApiError
      ? new ApiError(`cannot open ${file.name}: ${error.message}`)
      : error;
  } finally {
    $("file").value = "";
  }
}

function save() {
  const href = URL.createObjectURL(new Blob([shown.record], { type: "application/json" }));
  html("a", { href, download: "ludo-game.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function wirePage() {
  $("save").onclick = save;
  $("show-help").onclick = () => openDialog($("help"));
  for (const button of document.querySelectorAll(".closes"))
    button.onclick = () => button.closest("dialog").close();
  $("speed").value = recall("speed", "1");
  $("speed").value ||= "1";
  $("speed").onchange = () => remember("speed", $("speed").value);
  giveKeysBackToGame();
}

/** A control that keeps the focus after use would take the keys that are meant for the game. */
function giveKeysBackToGame() {
  const releaseButton = ({ target, detail }) => {
    const button = target.closest("button");
    if (!button || button.closest("dialog")) return;
    // By keyboard, the playback buttons are pressed again and again.
    const isByKey = !detail;
    if (!(isByKey && button.closest("#transport"))) button.blur();
  };
  document.addEventListener("click", releaseButton, true);

  // By keyboard, each arrow changes the speed, so there only Escape leaves the menu.
  let isTapped = false;
  $("speed").addEventListener("pointerdown", () => (isTapped = true));
  $("speed").addEventListener("keydown", ({ key }) => {
    isTapped = false;
    if (key === "Escape") $("speed").blur();
  });
  $("speed").addEventListener("change", () => {
    if (isTapped) $("speed").blur();
  });
}

/** Auto or Hint, which are the same in every tab. The button gets a "change" event. */
function wireSwitch(id, key) {
  const set = (on) => {
    $(id).setAttribute("aria-pressed", on);
    $(id).dispatchEvent(new Event("change"));
  };
  const toggle = () => {
    if ($("aids").hidden) return;
    set(!isOn(id));
    remember(id, isOn(id));
  };
  set(recall(id, false));
  onChangeInOtherTab(id, () => set(recall(id, false)));
  $(id).onclick = toggle;
  onKeys({ [key]: toggle });
}

function wireServedPage() {
  wireSwitch("auto", "a");
  wireSwitch("hint", "h");
  const starting = new Set(); // A second tap must not open a second game with the same line-up.
  const start = (choose) =>
    attempt(async (event) => {
      event.preventDefault();
      const choice = await choose();
      const key = JSON.stringify(choice);
      if (starting.has(key)) return;
      starting.clear();
      starting.add(key);
      await startGame(...choice).finally(() => starting.delete(key));
    });
  $("new").onclick = () => setup.open();
  $("setup-form").onsubmit = start(() => setup.choice());
  $("again").onclick = start(() => [shown.table.rules, shown.seats]);
  $("review").onclick = attempt(() => review(shown.record));
  $("resume").onclick = () => (location.hash = `game=${recall("unfinished", "", "sessionStorage")}`);
  for (const button of document.querySelectorAll(".opens-file"))
    button.onclick = () => $("file").click();
  $("file").onchange = attempt(openFile);
  window.onpopstate = attempt(followAddress);
}

async function main() {
  wirePage();
  if ($("embedded")) {
    const embedded = JSON.parse($("embedded").textContent);
    document.body.classList.add("standalone");
    Object.assign(art, embedded.art);
    const show = (index) => showReplay(embedded.replays[index], { key: location.pathname });
    if (embedded.run) showEvaluations(embedded.run, show);
    else show(0);
    return;
  }
  const options = await api.setup();
  Object.assign(art, options.art);
  setup = new Setup(options);
  wireServedPage();
  await followAddress();
}

attempt(main)();
