// Start-up, and the choice of what the tab shows. Its address says which: #game=ID or #replay.
import { api, ApiError } from "./api.js";
import { art } from "./art.js";
import { $, complain, drawing, html } from "./dom.js";
import { LiveGame } from "./live.js";
import { recall, remember } from "./memory.js";
import { ignoreAbort } from "./pace.js";
import { setLayout, setStatus } from "./panel.js";
import { Replay } from "./replay.js";
import { Setup } from "./setup.js";

let scene = new AbortController();
let record; // Gives the saved form of the game on show.
let setup;

/** An event handler that shows the server's refusals. */
const attempt = (action) => (event) =>
  action(event).catch((error) =>
    error instanceof ApiError ? complain(error.message) : ignoreAbort(error),
  );

function nextScene() {
  scene.abort();
  scene = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.activeElement.blur();
  return scene.signal;
}

function showEmptyTable() {
  nextScene();
  setLayout("empty");
  $("board").replaceChildren(drawing(art.board));
  setStatus(null, "Ready when you are", "Start a game, or open a saved one");
  $("actions").append(
    html("button", { class: "primary", onclick: () => setup.open() }, "Set up a game"),
  );
  setup.open();
}

async function showGame(id) {
  const view = await api.view(id);
  record = () => api.record(id);
  setup.adopt(view.table.rules, view.seats);
  new LiveGame(id, view, nextScene()).run().catch(ignoreAbort);
}

function showReplay(replay) {
  record = async () => replay.record;
  new Replay(replay, nextScene());
}

async function followAddress() {
  const id = location.hash.match(/^#game=([\w-]+)$/)?.[1];
  const saved = location.hash === "#replay" && recall("replay", "", "sessionStorage");
  try {
    if (id) await showGame(id);
    else if (saved) showReplay(await api.replay(saved));
    else showEmptyTable();
  } catch (error) {
    showEmptyTable();
    throw error;
  }
}

async function startGame(rules, seats) {
  const { id } = await api.open(rules, seats);
  history.pushState(null, "", `#game=${id}`);
  await showGame(id);
}

async function review(saved) {
  const replay = await api.replay(saved);
  remember("replay", replay.record, "sessionStorage");
  if (location.hash !== "#replay") history.pushState(null, "", "#replay");
  showReplay(replay);
}

async function openFile() {
  const [file] = $("file").files;
  try {
    if (file) await review(file);
  } catch (error) {
    throw error instanceof ApiError
      ? new ApiError(`cannot open ${file.name}: ${error.message}`)
      : error;
  } finally {
    $("file").value = "";
  }
}

async function save() {
  const href = URL.createObjectURL(new Blob([await record()], { type: "application/json" }));
  html("a", { href, download: "ludo-game.json" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function wirePage() {
  $("save").onclick = attempt(save);
  $("show-help").onclick = () => $("help").showModal();
  for (const button of document.querySelectorAll(".closes"))
    button.onclick = () => button.closest("dialog").close();
  $("speed").value = recall("speed", "1");
  $("speed").value ||= "1";
  // After a tap, focus goes back to the page, so that Space rolls and does not tap again.
  let tapped = false;
  document.addEventListener("pointerdown", () => (tapped = true));
  document.addEventListener("keydown", () => (tapped = false));
  const release = ({ target }) =>
    tapped && !target.closest("dialog") && target.closest("button, #speed")?.blur();
  document.addEventListener(
    "click",
    (event) => event.target.closest("button") && release(event),
    true,
  );
  $("speed").onchange = (event) => {
    remember("speed", $("speed").value);
    release(event);
  };
}

function wireTable() {
  for (const id of ["auto", "hint"]) {
    $(id).setAttribute("aria-pressed", recall(id, false));
    $(id).onclick = () => {
      const on = $(id).getAttribute("aria-pressed") !== "true";
      $(id).setAttribute("aria-pressed", on);
      remember(id, on);
    };
  }
  let starting; // A second tap must not open a second game.
  const start = attempt(async (event) => {
    event.preventDefault();
    starting ??= startGame(setup.choice.rules, setup.choice.seats).finally(() => (starting = null));
    await starting;
  });
  $("new").onclick = () => setup.open();
  $("setup-form").onsubmit = $("again").onclick = start;
  $("review").onclick = attempt(async () => review(await record()));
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
    showReplay(embedded.replay);
    return;
  }
  const options = await api.setup();
  Object.assign(art, options.art);
  setup = new Setup(options);
  wireTable();
  await followAddress();
}

attempt(main)();
