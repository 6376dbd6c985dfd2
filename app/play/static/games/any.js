// Any game that has no file of its own: its tiles, image or text, and a button for each other action.

import { html, whole } from "../dom.js";
import { RESULTS, addHint } from "./hint.js";

export function mount(api) {
  let view, uncovered;
  const [picture, actions] = ["picture", "buttons actions"].map((name) => html("div", { class: name }));
  const hint = api.game.has_hint ? addHint(api, () => view, paint) : undefined;
  api.element.append(picture, actions);

  const resultOf = (action) => {
    const result = hint?.results()[action];
    return api.game.outcome === "win_loss" ? RESULTS[result] : result?.toLocaleString("en");
  };

  // On a shared screen, the second half of a double click would be the next person's move.
  const isShared = () => view.players.filter((player) => player === "person").length > 1;
  const playing = (action) => (event) => (event.detail < 2 || !isShared()) && api.choose(action);

  function board(rows, names) {
    const stops = new Set(); // one for Tab on each action, however many tiles play it
    const tile = ({ fill, label, ink, action }) => {
      const look = { "--fill": fill, "--ink": ink, "--length": [...label].length, "data-action": action ?? false };
      if (!names.has(action)) return html("div", look, label);
      const isFirst = !stops.has(action) && Boolean(stops.add(action));
      const result = isFirst && resultOf(action);
      const naming = { name: isFirst && names.get(action), "aria-label": names.get(action), tabindex: isFirst ? 0 : -1 };
      const pointing = { onpointerenter: (event) => event.pointerType === "mouse" && point(action), onpointerleave: () => point() };
      return html("button", { ...look, ...naming, ...pointing, onclick: playing(action) }, label, result && html("small", {}, result));
    };
    return html("div", { class: "tiles", "--columns": rows[0].length, "--rows": rows.length }, rows.flat().map(tile));
  }

  function point(action) {
    for (const tile of picture.querySelectorAll("button")) tile.classList.toggle("pointed", tile.dataset.action === `${action}`);
  }

  // People who share the screen must not see each other's part of the game, nor where a sealed move was clicked.
  function cover(seat) {
    const onclick = () => paint((uncovered = seat));
    picture.replaceChildren(html("p", {}, `Only ${api.seats[seat]} may look now.`));
    actions.replaceChildren(html("button", { id: "uncover", class: "main", onclick }, `I am ${api.seats[seat]}`));
    api.element.focus({ preventScroll: true });
  }

  function paint() {
    const [seat, { tiles, image, text }] = [api.mover(), view.scene];
    const hasSecret = view.is_private || view.sealed.length > 0;
    const isCovered = hasSecret && isShared() && seat !== undefined && seat !== uncovered;
    uncovered = seat === uncovered && hasSecret ? seat : undefined;
    document.body.classList.toggle("covered", isCovered);
    if (isCovered) return cover(seat);

    const focused = api.element.contains(document.activeElement) && document.activeElement.name;
    const names = new Map(Object.entries(view.legal[seat] ?? {}).map(([name, action]) => [action, name]));
    const onBoard = new Set(tiles?.flat().map(({ action }) => action));
    const button = ([action, name]) => html("button", { name, onclick: playing(action) }, [name, resultOf(action)].filter(Boolean).join(": "));
    const score = api.game.outcome === "score" && view.score !== undefined && html("p", {}, `Score ${view.score.toLocaleString("en")} after ${whole(view.steps)} steps`);
    const drawn = tiles ? board(tiles, names) : image ? html("img", { src: image, alt: "The position" }) : html("pre", { class: !text?.trim().includes("\n") && "line" }, text);
    picture.replaceChildren(...[score, drawn].filter(Boolean));
    actions.replaceChildren(...[...names].filter(([action]) => !onBoard.has(action)).sort(([a], [b]) => a - b).map(button));
    if (focused) ([...api.element.querySelectorAll("button")].find(({ name }) => name === focused) ?? api.element).focus({ preventScroll: true });
  }

  return {
    help: "Click an action, or Tab to it and press Enter.",
    log: true,
    draw(next) {
      view = next;
      paint();
      hint?.ask();
    },
  };
}
