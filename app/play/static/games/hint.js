// The Hint button of a solved game.

import { html } from "../dom.js";

export const RESULTS = { 1: "win", 0: "draw", "-1": "loss" };

// While the button is pressed, `results()` has each action's result under perfect play. Call `ask` after a move.
export function addHint(api, currentView, paint) {
  let hinted;
  const button = html("button", { id: "hint", "aria-pressed": "false", onclick: toggle }, "Hint");
  const isOn = () => button.ariaPressed === "true";
  const isCurrent = () => hinted?.revision === currentView().revision;
  api.tools.append(button);

  function toggle() {
    button.ariaPressed = !isOn();
    paint();
    ask();
  }

  // A failure releases the button, so that the next press asks again, and no redraw does.
  function ask() {
    if (!isOn()) return;
    api.enqueue(async () => {
      if (!isOn() || isCurrent() || currentView().ending) return;
      hinted = await api.ask("hint").catch((error) => {
        button.ariaPressed = false;
        throw error;
      });
      paint();
    });
  }

  return { ask, results: () => (isOn() && isCurrent() ? hinted.results : {}) };
}
