// The page's state, and its requests. They run one after the other, each on the newest view.
//
// A game's file exports `mount(api)`, which returns `draw(view, before)`, a line of `help`, and
// if it wants them, `keys` that work anywhere on the page, `once` for those that must not repeat,
// `result(view)` for its own words at the end, and `log: true`. See `apiFor`.
//
// The address names the game that is shown, so Back, a reload and a pasted address return to one.

import { byId, html } from "./dom.js";
import { PERSON, drawLog, drawSeats, drawStatus, drawDecisions } from "./panels.js";

const REPLY_DELAY = 300; // milliseconds before an agent answers a person
const MAX_TYPED_AHEAD = 6;

let games = [];
let game, view, board, timer;
let paused = false;
let queue = Promise.resolve();
let queued = 0;

// What a reload must not forget: each tab's game, which games are paused, and the pace.
const remember = (name, value) => sessionStorage.setItem(name, JSON.stringify(value));
const recall = (name) => JSON.parse(sessionStorage.getItem(name));

const variantOf = (spec) => game.variants.find((variant) => variant.spec === spec);
const labelOf = (player) => variantOf(view.game)?.players.find(({ id, group }) => id === player && !group)?.label ?? player;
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
  } else byId("status").textContent = "Reload the page to try again, or press New game.";
  say("error", error.message);
}

function say(id, message) {
  byId(id).textContent = message;
  byId(id).hidden = !message;
}

async function change(action, body = {}) {
  show(await request(`games/${view.key}/${action}`, { revision: view.revision, ...body }));
}

function show(next) {
  const before = view?.key === next.key ? view : undefined;
  view = next;
  say("error", "");
  if (view.steps !== before?.steps) say("notice", "");
  board.draw(view, before);
  drawDecisions(game, view, labelOf);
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
  remember(`paused ${view.key}`, paused);
  drawStatus(game, view, { paused, labelOf, result: board.result });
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
    onVariant: (spec) => enqueueForGame(() => changeRules(spec)),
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
    game,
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
  document.body.classList.remove("covered");
  byId("board").className = `game-${game.script}`;
  board = mount(apiFor(next.key));
  byId("help").textContent = board.help;
  for (const tab of byId("games").children) tab.setAttribute("aria-current", tab.name === game.name);
  document.title = `${game.title} · Sparring`;
  if (location.hash !== `#${next.key}`) history[location.hash ? "pushState" : "replaceState"](null, "", `#${next.key}`);
  remember(`game ${game.name}`, next.key);
  paused = recall(`paused ${next.key}`) ?? (next.steps > 0 && !next.players.includes(PERSON));
  show(next);
  showSeats();
}

// Start a game. Players of `wanted` that are listed keep their seats. Otherwise a person plays the strongest.
async function start(name, spec, wanted = [], replaces = null) {
  clearTimeout(timer);
  byId("status").textContent = "Setting up…";
  await readCatalogue();
  const chosen = games.find((entry) => entry.name === name) ?? games[0];
  const variant = chosen.variants.find((entry) => entry.spec === spec) ?? chosen.variants[0];
  const isListed = (player) => variant.players.some(({ id }) => id === player);
  const trained = variant.players.filter(({ id }) => id.includes("@")).map(({ id }) => id);
  const opponent = ["champion", trained[0], "table", "mcts:1000", "mcts:100", "random"].find(isListed);
  const players = chosen.seats.map((_, seat) => (isListed(wanted[seat]) ? wanted[seat] : seat ? opponent : PERSON));
  await enter(await request("games", { game: variant.spec, players, replaces }), chosen);
  const missing = wanted.flatMap((player, seat) => (isListed(player) ? [] : `${player} is not on offer, so ${labelOf(players[seat])} has its seat.`));
  const rules = spec && spec !== variant.spec ? [`The rules ${spec} are no longer on offer.`] : [];
  say("notice", [...rules, ...missing].join(" "));
}

function addNotice(message) {
  say("notice", `${message} ${byId("notice").textContent}`.trim());
}

async function changeRules(spec) {
  const wasInProgress = view.steps && !view.ending;
  await start(game.name, spec, view.players);
  if (wasInProgress) addNotice("This is a new game. Your browser's Back returns to the other.");
}

// Return to a game. Only if the server says that it has none does a new one take its place.
async function resume(key, name) {
  const kept = await request(`games/${encodeURIComponent(key)}`).catch((error) => {
    if (error.status !== 404) throw error;
  });
  const keptGame = kept && games.find((entry) => entry.name === kept.name);
  if (keptGame) return enter(kept, keptGame);
  if (location.hash === `#${key}`) history.replaceState(null, "", location.pathname);
  await start(name);
  addNotice("That game is no longer open, so this is a new one. The server keeps games only while it runs.");
}

async function openTab(name) {
  const key = recall(`game ${name}`);
  if (name !== game?.name) await (key ? resume(key, name) : start(name));
  focusBoard();
}

async function followAddress() {
  const key = location.hash.slice(1);
  if (key && key !== view?.key) await resume(key, game?.name);
  else if (!view) await start();
}

async function readCatalogue() {
  const catalogue = await request("catalogue");
  games = catalogue.games;
  byId("notes").replaceChildren(...catalogue.notes.map((note) => html("li", {}, note)));
}

async function drawTabs() {
  await readCatalogue();
  const tab = ({ name, title }) => html("button", { name, onclick: () => enqueue(() => openTab(name)) }, title);
  byId("games").replaceChildren(...games.map(tab));
}

function focusBoard() {
  byId("board").focus({ preventScroll: true });
}

function setPaused(now) {
  paused = now;
  scheduleAgent();
}

byId("new").onclick = () =>
  enqueue(() => (view ? start(game.name, view.game, view.players, view.key) : drawTabs().then(start)).then(focusBoard));
byId("pause").onclick = () => setPaused(!paused);
byId("pace").value = recall("pace") ?? byId("pace").value;
byId("pace").onchange = () => {
  remember("pace", byId("pace").value);
  scheduleAgent();
};
byId("step").onclick = () => {
  setPaused(true);
  enqueue(() => isAgentsTurn() && change("advance"));
};
byId("take-back").onclick = () => {
  setPaused(true);
  enqueue(() => canTakeBack() && change("take-back"));
};

document.addEventListener("keydown", (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key; // in case of Caps Lock
  const handler = board?.keys?.[key];
  const isTaken = event.target.matches([" ", "Enter"].includes(key) ? "select, input, button, a" : "select, input");
  if (!handler || isTaken || event.ctrlKey || event.metaKey || event.altKey || mover() === undefined) return;
  event.preventDefault();
  if (event.repeat && board.once?.includes(key)) return;
  if (queued < MAX_TYPED_AHEAD) enqueueForGame(handler);
});

addEventListener("hashchange", () => enqueue(followAddress));
enqueue(() => drawTabs().then(followAddress));
