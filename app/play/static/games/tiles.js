// Any game that has no file of its own: its tiles, and a button for each legal action.

import { html } from "../dom.js";

export function mount(api) {
  const [grid, actions] = ["tiles", "buttons"].map((name) => html("div", { class: name }));
  api.element.append(grid, actions);
  return {
    help: "Choose an action.",
    log: true,
    draw({ scene, legal }) {
      const seat = api.mover();
      const tile = ({ fill, label, ink }) => html("div", { "--fill": fill, "--ink": ink }, label);
      const button = ([name, action]) => html("button", { name, onclick: () => api.choose(action) }, name);
      grid.style.setProperty("--columns", scene.tiles[0].length);
      grid.replaceChildren(...scene.tiles.flat().map(tile));
      actions.replaceChildren(...Object.entries(legal[seat] ?? {}).map(button));
    },
  };
}
