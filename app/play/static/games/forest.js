// The board, inside a faint ring of the cells that lie across each edge.

import { html, moveByArrows, range, setClasses, svg } from "../dom.js";
import { RESULTS, addHint } from "./hint.js";

const SIDE = 4;
const SHOWN = SIDE + 2;
const MARKS = { X: "M-.22-.22.22.22M.22-.22-.22.22", O: "M-.25 0a.25.25 0 1 0 .5 0a.25.25 0 1 0-.5 0" };

const wrap = (number) => (number + SIDE) % SIDE;
const nameOf = (cell) => "abcd"[cell % SIDE] + (Math.floor(cell / SIDE) + 1);

export function mount(api) {
  let view;

  const squares = range(SHOWN * SHOWN).map((square) => {
    const [row, column] = [Math.floor(square / SHOWN) - 1, (square % SHOWN) - 1];
    const cell = wrap(row) * SIDE + wrap(column);
    const isWrapped = wrap(row) !== row || wrap(column) !== column;
    const element = html(isWrapped ? "div" : "button", {
      class: isWrapped ? "cell wrapped" : "cell",
      name: !isWrapped && nameOf(cell),
      "data-name": nameOf(cell),
      "aria-hidden": isWrapped && "true",
      onclick: () => api.choose(cell),
      onpointerenter: (event) => event.pointerType === "mouse" && point(cell),
      onpointerleave: () => point(),
    });
    return { row, column, cell, isWrapped, element };
  });
  const strokes = svg("svg", { class: "strokes", viewBox: `-1.5 -1.5 ${SHOWN} ${SHOWN}`, "aria-hidden": "true" });
  const hint = addHint(api, () => view, paint);
  moveByArrows(squares.filter((square) => !square.isWrapped).map((square) => square.element), SIDE);
  api.element.append(
    html("div", { class: "torus", role: "group", "aria-label": "Forest board" }, squares.map((p) => p.element), strokes),
  );

  function point(at) {
    for (const { cell, element } of squares) element.classList.toggle("pointed", cell === at);
  }

  function paint() {
    const results = hint.results();
    const { marks, lines } = view.scene;
    for (const { cell, isWrapped, element } of squares) {
      const [mark, result] = [marks[cell], !isWrapped && RESULTS[results[cell]]];
      const drawn = mark && svg("svg", { viewBox: "-.5 -.5 1 1", class: mark }, svg("path", { d: MARKS[mark] }));
      element.replaceChildren(drawn || (result ? html("span", { class: `result ${result}` }, result) : ""));
      element.ariaLabel = [nameOf(cell), mark, result].filter(Boolean).join(", ");
      setClasses(element, {
        open: !mark && api.mover() !== undefined,
        last: cell === view.log.at(-1)?.[0].action,
        winning: lines.flat().includes(cell),
      });
    }
    strokes.replaceChildren(...lines.map(stroke));
  }

  // A piece of the line through each of its cells, so that it is seen to leave and to come back.
  function stroke(line) {
    const [row, column] = [Math.floor(line[0] / SIDE), line[0] % SIDE];
    const directions = [[0, 1], [1, 0], [1, 1], [1, -1]];
    const [down, right] = directions.find(([d, r]) => line.includes(wrap(row + d) * SIDE + wrap(column + r)));
    const onLine = squares.filter(({ cell }) => line.includes(cell));
    return svg("path", { d: onLine.map((p) => `M${p.column - right / 2} ${p.row - down / 2}l${right} ${down}`).join("") });
  }

  return {
    help: "Four in a line wins, even round the edges. Faint cells repeat the far side.",
    log: true,
    draw(next) {
      view = next;
      paint();
      hint.ask();
    },
  };
}
