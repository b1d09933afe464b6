// Start-up, and the choice of what the tab shows. Its address says which: #game=ID or #replay.
// A replay lives in its own entry of the tab's history, so Back and a reload both find it.
import { api, ApiError } from "./api.js";
import { art } from "./art.js";
import { $, closeDialogs, complain, drawing, html, inform, onKeys } from "./dom.js";
import { openDialog, withdrawComplaint } from "./dom.js";
import { showEvaluations } from "./evaluations.js";
import { findGame, keptGame, pushedOutBy } from "./kept.js";
import { LiveGame } from "./live.js";
import { recall, remember } from "./memory.js";
import { ignoreAbort } from "./pace.js";
import { offerButton, setLayout, setStatus } from "./panel.js";
import { Replay } from "./replay.js";
import { nameOfGame, Setup } from "./setup.js";

let scene = new AbortController();
let shown; // The game or the replay on show, which has its saved form as `record`.
let setup;
let wishes = 0;

/** An event handler that shows the server's refusals. */
const attempt = (action) => (event) =>
  action(event).catch((error) =>
    error instanceof ApiError ? complain(error.message, error.status) : ignoreAbort(error),
  );

/** Wait for what a new scene needs, unless the player asks for another scene meanwhile. */
async function unlessOvertaken(needed) {
  const wish = ++wishes;
  const [outcome] = await Promise.allSettled([needed]);
  if (wish !== wishes) throw new DOMException("overtaken", "AbortError");
  if (outcome.status === "rejected") throw outcome.reason;
  return outcome.value;
}

function nextScene() {
  scene.abort();
  scene = new AbortController();
  closeDialogs();
  withdrawComplaint();
  document.activeElement.blur();
  $("resume").hidden = !recall("unfinished", "", "sessionStorage");
  return scene.signal;
}

function showEmptyBoard(kept) {
  const signal = nextScene();
  setLayout("empty");
  [shown, $("save").disabled] = [kept, !kept];
  $("board").replaceChildren(drawing(art.board));
  if (kept) offerButton("Try again", attempt(followAddress), signal);
  else offerButton("Set up a game", () => setup.open(), signal);
  if (kept) return setStatus(null, "The game cannot go on here", "It can still be saved");
  setStatus(null, "Ready when you are", "Start a game, or open a saved one");
  setup.open();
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
  const done = inform(`Analysing ${name ?? "the game"}…`);
  return unlessOvertaken(api.replay(saved)).finally(done);
}

async function followAddress() {
  const id = location.hash.match(/^#game=([\w-]+)$/)?.[1];
  const entry = location.hash === "#replay" && history.state;
  scene.abort();
  try {
    if (id) showGame(await unlessOvertaken(findGame(id)));
    else if (entry?.record) showReplay(await analysed(entry.record, entry.name), entry);
    else showEmptyBoard(await unlessOvertaken(null));
  } catch (error) {
    if (error instanceof ApiError) showEmptyBoard(id ? keptGame(id) : entry);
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
  // A control that has been used gives the keys back to the game. A key on the playback
  // buttons is left alone, as those are pressed again and again.
  const release = ({ target, detail }) => {
    const button = target.closest("button");
    if (button && !button.closest("dialog") && (detail || !button.closest("#transport")))
      button.blur();
  };
  document.addEventListener("click", release, true);
  let isTapped = false;
  $("speed").addEventListener("pointerdown", () => (isTapped = true));
  $("speed").addEventListener("keydown", () => (isTapped = false));
  $("speed").addEventListener("change", () => isTapped && $("speed").blur());
}

function wireServedPage() {
  for (const id of ["auto", "hint"]) {
    $(id).setAttribute("aria-pressed", recall(id, false));
    $(id).onclick = () => {
      const on = $(id).getAttribute("aria-pressed") !== "true";
      $(id).setAttribute("aria-pressed", on);
      remember(id, on);
    };
    onKeys({ [id[0]]: () => $("aids").hidden || $(id).click() });
  }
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
