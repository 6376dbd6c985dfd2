// The panels around the board: the status, the seats, the agent's decisions and the moves.

import { byId, html, whole } from "./dom.js";

export const PERSON = "person";

const plain = (number) => number.toLocaleString("en", { maximumFractionDigits: 2 });

export function drawStatus(game, view, { paused, labelOf, result }) {
  byId("status").textContent = view.ending ? result?.(view) || resultText(game, view) : prompt(game, view, paused, labelOf);
  byId("status").classList.toggle("over", Boolean(view.ending));
}

function resultText({ seats, outcome }, { ending, score, returns, has_failed: hasFailed }) {
  if (hasFailed) return `The game broke off. ${ending}`;
  const reason = { terminated: "", truncated: ": it reached its limit of steps" }[ending] ?? `: ${ending}`;
  if (outcome === "score") return `Game over${reason}. Score ${plain(score)}.`;
  if (outcome === "win_loss") return `${score ? `${seats[score > 0 ? 0 : 1]} wins` : "A draw"}${reason}.`;
  return `Game over${reason}. ${returns.map((paid, seat) => `${seats[seat]} gets ${plain(paid)}`).join(", ")}.`;
}

function prompt(game, { waiting, players, scene }, paused, labelOf) {
  const seat = waiting.find((index) => players[index] === PERSON);
  if (seat === undefined) return paused ? "Paused" : `${labelOf(players[waiting[0]])} is thinking…`;
  const alone = players.filter((player) => player === PERSON).length === 1;
  return (alone ? "Your move" : `${game.seats[seat]} to move`) + (scene.check ? ": check" : "");
}

export function drawSeats(game, variant, players, { onVariant, onPlayers, onDone }) {
  const choices = players.map((player) => select(variant.players, player));
  for (const choice of choices) whenChosen(choice, () => onPlayers(choices.map((list) => list.value)), onDone);
  const rows = choices.map((choice, seat) => labelled(game.seats[seat], `seat-${seat}`, choice));
  if (game.variants.length > 1) {
    const rules = select(game.variants.map(({ spec, label }) => ({ id: spec, label })), variant.spec);
    whenChosen(rules, () => onVariant(rules.value), onDone);
    rows.push(labelled("Rules", "rules", rules));
  }
  const focused = byId("seats").contains(document.activeElement) && document.activeElement.id;
  byId("seats").replaceChildren(...rows.flat());
  if (focused) byId(focused)?.focus();
}

// An arrow key changes a closed list at once. Such a choice waits for Enter, or for the focus to leave.
function whenChosen(list, apply, onDone) {
  let applied = list.value;
  let isStepping = false;
  const settle = () => {
    if (list.value !== applied) apply();
    applied = list.value;
  };
  list.onblur = settle;
  list.onkeydown = (event) => {
    isStepping = event.key !== "Enter";
    setTimeout(() => (isStepping = false));
    if (isStepping || list.value === applied) return;
    event.preventDefault();
    list.onchange();
  };
  list.onchange = () => {
    if (isStepping) return;
    settle();
    onDone();
  };
}

function labelled(text, id, control) {
  control.id = id;
  return [html("label", { for: id }, text), control];
}

function select(entries, chosen) {
  const element = html("select");
  const groups = new Map();
  if (!entries.some(({ id }) => id === chosen)) entries = [...entries, { id: chosen, label: chosen }];
  for (const { id, label, group } of entries) {
    if (group && !groups.has(group)) groups.set(group, element.appendChild(html("optgroup", { label: group })));
    (groups.get(group) ?? element).append(html("option", { value: id, selected: id === chosen }, label));
  }
  return element;
}

export function drawDecisions(game, view, labelOf) {
  const shown = Object.entries(view.decisions).filter(([, data]) => data.value !== null || data.options.length);
  byId("decisions").hidden = !shown.length;
  byId("decisions").replaceChildren(...shown.map(([seat, data]) => decision(game, seat, labelOf(data.player), data)));
}

function decision(game, seat, player, { played, value, options, is_policy: isPolicy }) {
  const singlePlayer = game.outcome === "score";
  const signed = (score) => `${score < -0.005 ? "−" : "+"}${Math.abs(score).toFixed(2)}`;
  const formatValue = (score) => (!singlePlayer ? signed(score) : Math.abs(score) < 100 ? score.toFixed(1) : whole(score));
  const highest = options[0]?.score;
  const lowest = options.at(-1)?.score;
  const bar = ({ name, score }) => {
    const share = isPolicy ? score / highest : 1 - (0.8 * (highest - score)) / (highest - lowest || 1);
    return html(
      "li",
      { class: name === played && "played", "--share": share },
      html("span", {}, name),
      html("i"),
      html("b", {}, isPolicy ? `${Math.round(100 * score)}%` : formatValue(score)),
    );
  };
  const meaning = game.outcome === "win_loss" ? "where a win is +1, and a loss −1" : "discounted reward still to come";
  return html(
    "div",
    { class: "decision" },
    html("h2", {}, `${game.seats.length === 1 ? "" : `${game.seats[seat]}: `}${player} played ${played}`),
    value !== null && html("p", {}, html("b", {}, `Value ${formatValue(value)}`), ` ${meaning}`),
    options.length > 0 &&
      html("ul", { "aria-label": isPolicy ? "The probability of each move" : "The value of each move" }, options.map(bar)),
  );
}

// Two seats that alternate share a line. In any other order of turns, each move names its seat.
export function drawLog(game, view, wanted) {
  const log = byId("log");
  byId("moves").hidden = !wanted || !view.steps;
  if (byId("moves").hidden) return;
  const alternate = game.seats.length === 2 && view.log.every((step, n) => step.length === 1 && step[0].seat === n % 2);
  const written = ({ seat, name }) => (alternate || game.seats.length === 1 ? name : `${game.seats[seat]}: ${name}`);
  const names = view.log.map((step) => step.map(written).join(", "));
  const perLine = alternate ? 2 : 1;
  const lines = [];
  while (names.length) lines.push(names.splice(0, perLine).map((name) => html("span", {}, name)));
  log.start = Math.floor((view.steps - view.log.length) / perLine) + 1;
  log.replaceChildren(...lines.map((line) => html("li", {}, line)));
  log.scrollTop = log.scrollHeight;
}
