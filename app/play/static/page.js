// The page's state, and its requests. They run one after the other, each on the newest view.
//
// A game's file exports `mount(api)`, which returns `draw(view, before)`, a line of `help`, and
// if it wants them, `keys` that work anywhere on the page and `log: true`. See `apiFor`.

import { byId, html } from "./dom.js";
import { PERSON, drawLog, drawSeats, drawStatus, drawDecisions } from "./panels.js";

const REPLY_DELAY = 300; // milliseconds before an agent answers a person
const MAX_TYPED_AHEAD = 6;

let games = [];
let game, view, board, timer;
let paused = false;
let queue = Promise.resolve();
let queued = 0;

const variantOf = (spec) => game.variants.find((variant) => variant.spec === spec);
const isWatching = () => !view.players.includes(PERSON);
const mover = () => view.waiting.find((seat) => view.players[seat] === PERSON);
const isAgentsTurn = () => view.waiting.length > 0 && mover() === undefined;
const canTakeBack = () => view.log.some(([{ seat }]) => isWatching() || view.players[seat] === PERSON);

async function request(path, body) {
  const sending = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, body && sending).catch(() => {
    throw new Error("The server does not answer. Is `sparring play` still running?");
  });
  const answer = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

function enqueue(task) {
  const setBusy = () => document.querySelector("main").setAttribute("aria-busy", queued > 0);
  queued += 1;
  setBusy();
  queue = queue.then(task).catch(recover).catch(reportError).finally(() => setBusy((queued -= 1)));
}

async function recover(error) {
  paused = true; // or a failing agent would be asked for ever
  if (view) {
    show(await request(`games/${view.key}`).catch(() => view));
    showSeats();
  } else byId("status").textContent = "Press New game to try again.";
  byId("error").textContent = error.message;
  byId("error").hidden = false;
}

async function change(action, body = {}) {
  show(await request(`games/${view.key}/${action}`, { revision: view.revision, ...body }));
}

function show(next) {
  const before = view?.key === next.key ? view : undefined;
  view = next;
  byId("error").hidden = true;
  board.draw(view, before);
  drawDecisions(game, view);
  drawLog(game, view, board.log);
  byId("take-back").hidden = !view.has_take_back;
  byId("take-back").disabled = !canTakeBack();
  byId("pgn").hidden = !view.has_pgn;
  byId("pgn").href = `api/games/${view.key}/pgn`;
  scheduleAgent();
}

// Show whose turn it is, and if it is an agent's, ask for its move in a moment.
function scheduleAgent() {
  clearTimeout(timer);
  paused &&= isAgentsTurn() || isWatching();
  drawStatus(game, view, paused);
  byId("watch").hidden = !isWatching() && !paused;
  byId("pause").textContent = paused ? "Play" : "Pause";
  byId("pause").disabled = byId("step").disabled = Boolean(view.ending);
  if (paused || !isAgentsTurn()) return;
  const { key, revision } = view;
  const advance = () => !paused && view.key === key && view.revision === revision && change("advance");
  timer = setTimeout(() => enqueue(advance), isWatching() ? Number(byId("pace").value) : REPLY_DELAY);
}

// Like `enqueue`, but the task is dropped if another game has been opened by then.
function enqueueForGame(task, key = view.key) {
  enqueue(() => view.key === key && task());
}

function showSeats() {
  drawSeats(game, variantOf(view.game) ?? game.variants[0], view.players, {
    onVariant: (spec) => enqueueForGame(() => start(game.name, spec, view.players)),
    onPlayers: (players) => enqueueForGame(() => change("seats", { players })),
    onDone: () => board.keys && focusBoard(),
  });
}

// Return the API that a game's file may use.
function apiFor(key) {
  const play = (action) =>
    Object.values(view.legal[mover()] ?? {}).includes(action) && change("move", { seat: mover(), action });
  return {
    element: byId("board"),
    tools: byId("tools"),
    seats: game.seats,
    mover,
    enqueue: (task) => enqueueForGame(task, key),
    // For use within `enqueue` and `keys`, which may run ahead of what the person has seen.
    play,
    ask: (what) => request(`games/${key}/${what}`),
    // For a click, which counts only in the position that the person was looking at.
    choose: (action, seen = view) => enqueueForGame(() => view.revision === seen.revision && play(action), key),
  };
}

async function enter(next, chosen) {
  const { mount } = await import(`./games/${chosen.script}.js`);
  game = chosen;
  byId("tools").replaceChildren();
  byId("board").replaceChildren();
  byId("board").className = `game-${game.script}`;
  board = mount(apiFor(next.key));
  byId("help").textContent = board.help;
  for (const tab of byId("games").children) tab.setAttribute("aria-current", tab.name === game.name);
  document.title = `${game.title} · Sparring`;
  history.replaceState(null, "", `#${next.key}`); // so that a reload keeps the game
  paused = false;
  show(next);
  showSeats();
}

// Start a game. Players of `wanted` that are listed keep their seats. Otherwise a person plays the strongest.
async function start(name, spec, wanted = []) {
  clearTimeout(timer);
  byId("status").textContent = "Setting up…";
  await readCatalogue();
  const chosen = games.find((entry) => entry.name === name);
  const variant = chosen.variants.find((entry) => entry.spec === spec) ?? chosen.variants[0];
  const isListed = (player) => variant.players.some(({ id }) => id === player);
  const opponent = ["champion", "table", "mcts:1000", "random"].find(isListed);
  const players = chosen.seats.map((_, seat) => (isListed(wanted[seat]) ? wanted[seat] : seat ? opponent : PERSON));
  await enter(await request("games", { game: variant.spec, players }), chosen);
}

async function readCatalogue() {
  const catalogue = await request("catalogue");
  games = catalogue.games;
  byId("notes").replaceChildren(...catalogue.notes.map((note) => html("li", {}, note)));
}

async function begin() {
  await readCatalogue();
  const open = (name) => () => enqueue(() => start(name).then(focusBoard));
  byId("games").replaceChildren(...games.map(({ name, title }) => html("button", { name, onclick: open(name) }, title)));
  const key = encodeURIComponent(location.hash.slice(1));
  const kept = key && (await request(`games/${key}`).catch(() => undefined));
  const keptGame = kept && games.find((entry) => entry.variants.some(({ spec }) => spec === kept.game));
  await (keptGame ? enter(kept, keptGame) : start(games[0].name));
}

function focusBoard() {
  byId("board").focus({ preventScroll: true });
}

function setPaused(now) {
  paused = now;
  scheduleAgent();
}

byId("new").onclick = () => enqueue(() => (view ? start(game.name, view.game, view.players).then(focusBoard) : begin()));
byId("pause").onclick = () => setPaused(!paused);
byId("pace").onchange = scheduleAgent;
byId("step").onclick = () => {
  setPaused(true);
  enqueue(() => isAgentsTurn() && change("advance"));
};
byId("take-back").onclick = () => {
  setPaused(true);
  enqueue(() => canTakeBack() && change("take-back"));
};

document.addEventListener("keydown", (event) => {
  const handler = board?.keys?.[event.key];
  const isTaken = event.target.matches("select, input") || (event.key === " " && event.target.matches("button, a"));
  if (!handler || isTaken || event.ctrlKey || event.metaKey || event.altKey || mover() === undefined) return;
  event.preventDefault();
  if (queued < MAX_TYPED_AHEAD) enqueueForGame(handler);
});

enqueue(begin);
