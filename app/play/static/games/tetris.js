// The piece waits above the grid for as long as it takes. Its ghost shows where it would land.

import { statItems, html, range, whole } from "../dom.js";

const BOX = 4;

export function mount(api) {
  let view, x, rotation, pressed;
  const stats = html("dl", { class: "stats" });
  const well = html("div", { class: "well", role: "img" });
  const pad = html("div", { class: "pad" });
  api.element.append(stats, well, pad);

  const columns = () => view.scene.grid[0].length;
  const shape = () => view.scene.rotations[rotation];
  const width = () => 1 + Math.max(...shape().map(([, right]) => right));
  const action = () => rotation * columns() + x;

  function aim(column, turns = 0) {
    rotation = (rotation + turns + 4) % 4;
    x = Math.max(0, Math.min(column, columns() - width()));
    paint();
  }

  const commands = {
    left: ["←", ["ArrowLeft", "a"], () => aim(x - 1)],
    rotate: ["Rotate", ["ArrowUp", "w"], () => aim(x, 1)],
    right: ["→", ["ArrowRight", "d"], () => aim(x + 1)],
    drop: ["Drop", ["ArrowDown", "s", " "], () => api.play(action())],
  };
  for (const [name, [label, , run]] of Object.entries(commands)) {
    const onclick = (event) => {
      if (event.detail) api.element.focus({ preventScroll: true }); // so that space drops again
      api.enqueue(run);
    };
    pad.append(html("button", { name, "aria-label": name, class: name === "drop" && "main", onclick }, label));
  }

  function follow({ clientX }) {
    const { left, width: pixels } = well.getBoundingClientRect();
    if (pressed) aim(Math.round(((clientX - left) / pixels) * columns() - width() / 2));
  }
  well.onpointerdown = (event) => {
    pressed = true;
    well.setPointerCapture(event.pointerId);
    follow(event);
  };
  well.onpointermove = follow;
  well.onpointerup = well.onpointercancel = () => (pressed = false);

  function paint() {
    const { grid, piece, rests } = view.scene;
    const isAiming = api.mover() !== undefined;
    const kinds = [...range(BOX).map(() => grid[0].map(() => "sky")), ...grid.map((row) => row.map((cell) => (cell ? "block" : "")))];
    const mark = (top, kind) => shape().forEach(([down, right]) => (kinds[top + down][x + right] = kind));
    const fits = action() in rests;
    if (isAiming && fits) mark(BOX + rests[action()], "ghost");
    const height = 1 + Math.max(...shape().map(([down]) => down));
    mark(BOX - height, (isAiming && !fits) || view.ending ? "falling stuck" : "falling");

    well.dataset.piece = piece;
    well.style.setProperty("--columns", columns());
    well.style.setProperty("--rows", kinds.length);
    well.ariaLabel = `${piece} piece in column ${x} at ${90 * rotation} degrees${fits ? "" : ", where it does not fit"}`;
    well.replaceChildren(...kinds.flat().map((kind) => html("i", { class: kind })));
    for (const button of pad.children) button.disabled = !isAiming;
  }

  return {
    help: "← → move, ↑ rotates, ↓ or space drops. One line pays 40, and four 1,200.",
    keys: Object.fromEntries(Object.values(commands).flatMap(([, keys, run]) => keys.map((key) => [key, run]))),
    once: commands.drop[1],
    result: ({ ending, score, scene }) => ending === "time limit" && `All ${scene.limit} pieces are played. Score ${whole(score)}.`,
    draw(next, before) {
      view = next;
      const { lines, limit } = view.scene;
      stats.replaceChildren(...statItems({ Score: whole(view.score), Lines: lines, Pieces: `${view.steps} / ${limit}` }));
      if (view.steps !== before?.steps) [x, rotation] = [Math.floor(columns() / 2) - 1, 0];
      aim(x);
    },
  };
}
