import { animate, statItems, html, range, whole } from "../dom.js";

const SIDE = 4;
const SWIPE_PIXELS = 24;
const SLIDE = 90; // milliseconds
const KEYS = { up: ["ArrowUp", "w"], down: ["ArrowDown", "s"], left: ["ArrowLeft", "a"], right: ["ArrowRight", "d"] };

// The cells of each line, from the wall that the tiles move to.
function linesOf(move) {
  const along = ["up", "left"].includes(move) ? range(SIDE) : range(SIDE).reverse();
  const isVertical = ["up", "down"].includes(move);
  return range(SIDE).map((line) => along.map((n) => (isVertical ? n * SIDE + line : line * SIDE + n)));
}

// Only for the animation: where each tile of the new board came from.
function origins(before, after, move) {
  const found = new Map();
  for (const line of linesOf(move)) {
    const sources = line.filter((cell) => before[cell]);
    for (const cell of line) {
      if (sources.length) found.set(cell, sources.splice(0, after[cell] > before[sources[0]] ? 2 : 1));
    }
  }
  return found;
}

export function mount(api) {
  let view, pressed;
  let shownAt = 0;
  const stats = html("dl", { class: "stats" });
  const cells = range(SIDE * SIDE).map(() => html("div"));
  const grid = html("div", { class: "grid", role: "img" }, cells);
  api.element.append(stats, grid);

  const slide = (move) => api.play(view.legal[0][move]);

  grid.onpointerdown = (event) => {
    pressed = event;
    grid.setPointerCapture(event.pointerId);
  };
  grid.onpointerup = ({ clientX, clientY }) => {
    if (!pressed) return;
    const [right, down] = [clientX - pressed.clientX, clientY - pressed.clientY];
    const move = Math.abs(right) > Math.abs(down) ? (right > 0 ? "right" : "left") : down > 0 ? "down" : "up";
    pressed = undefined;
    if (Math.hypot(right, down) >= SWIPE_PIXELS) api.enqueue(() => slide(move));
  };

  function tile(exponent) {
    const text = String(2 ** exponent);
    return html("b", { class: exponent > 2 ? "deep" : false, "--exponent": exponent, "--digits": text.length }, text);
  }

  function showSlide(before) {
    const found = origins(before.scene.exponents, view.scene.exponents, view.log.at(-1)[0].code);
    cells.forEach(({ firstChild: element, offsetLeft, offsetTop }, cell) => {
      const sources = found.get(cell);
      if (!element) return;
      if (!sources) return animate(element, { scale: [0, 1] }, { duration: SLIDE, delay: SLIDE / 2, fill: "backwards" });
      const from = cells[sources.at(-1)];
      animate(element, { translate: [`${from.offsetLeft - offsetLeft}px ${from.offsetTop - offsetTop}px`, "0 0"] }, SLIDE);
      if (sources.length > 1) animate(element, { scale: [1, 1.12, 1] }, { duration: SLIDE, delay: SLIDE });
    });
  }

  return {
    help: "Slide with the arrow keys or WASD, or swipe. Equal tiles merge.",
    keys: Object.fromEntries(Object.entries(KEYS).flatMap(([move, keys]) => keys.map((key) => [key, () => slide(move)]))),
    draw(next, before) {
      view = next;
      const { exponents } = view.scene;
      const largest = 2 ** Math.max(...exponents);
      stats.replaceChildren(...statItems({ Score: whole(view.score), Largest: largest, Moves: whole(view.steps) }));
      cells.forEach((cell, n) => cell.replaceChildren(...(exponents[n] ? [tile(exponents[n])] : [])));
      grid.ariaLabel = linesOf("left").map((row) => row.map((n) => (exponents[n] ? 2 ** exponents[n] : "empty")).join(" ")).join(", ");
      const isHurried = performance.now() - shownAt < SLIDE; // as when an agent plays at full pace
      shownAt = performance.now();
      if (view.steps === before?.steps + 1 && !isHurried) showSlide(before);
    },
  };
}
