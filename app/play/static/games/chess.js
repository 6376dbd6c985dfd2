// Moves are the server's, by their UCI names. Nothing here knows a rule.

import { animate, html, moveByArrows, range, setClasses } from "../dom.js";
import { NAMES, colourOf, piece } from "./pieces.js";

const FILES = "abcdefgh";
const DRAG_PIXELS = 5;

export function mount(api) {
  let view, selected, drag, dropped;
  let flipped = false;

  const nameAt = (index) => {
    const oriented = flipped ? 63 - index : index;
    return FILES[oriented % 8] + (8 - Math.floor(oriented / 8));
  };
  const letterOn = (square) => view.scene.ranks[8 - square[1]][FILES.indexOf(square[0])].replace(".", "");
  const buttonOf = (square) => squares.find((button) => button.name === square);
  const moves = (start) => Object.keys(view.legal[api.mover()] ?? {}).filter((move) => move.startsWith(start));

  // A click without a pointer comes from the keyboard, or from a screen reader.
  const squares = range(64).map((index) =>
    html("button", { onclick: (event) => event.detail || touch(nameAt(index)) }),
  );
  const grid = html("div", { class: "squares", role: "group", "aria-label": "Chess board" }, squares);
  const promotion = html("dialog", { "aria-label": "Promote to" });
  moveByArrows(squares, 8, 52);
  api.element.append(grid, promotion);
  api.tools.append(html("button", { id: "flip", onclick: () => paint((flipped = !flipped)) }, "Flip"));

  function paint() {
    const last = view.log.at(-1)?.[0].code ?? "";
    squares.forEach((button, index) => {
      const square = nameAt(index);
      const letter = letterOn(square);
      const target = selected && moves(selected + square).length;
      button.name = square;
      button.ariaLabel = [square, letter && `${colourOf(letter)} ${NAMES[letter.toLowerCase()]}`, target && "legal"]
        .filter(Boolean)
        .join(", ");
      button.ariaPressed = square === selected;
      button.dataset.file = index >= 56 ? square[0] : "";
      button.dataset.rank = index % 8 ? "" : square[1];
      if (button.dataset.letter !== letter) button.replaceChildren(...(letter ? [piece(letter)] : []));
      button.dataset.letter = letter;
      setClasses(button, {
        dark: (index + Math.floor(index / 8)) % 2,
        last: square === last.slice(0, 2) || square === last.slice(2, 4),
        check: square === view.scene.check,
        movable: moves(square).length,
        target,
      });
    });
  }

  function touch(square, byDragging = false) {
    const options = selected ? moves(selected + square) : [];
    selected = !options.length && square !== selected && moves(square).length ? square : undefined;
    paint();
    if (options.length > 1) askForPiece(options);
    else if (options.length) send(options[0], byDragging);
  }

  function send(move, byDragging) {
    dropped = byDragging && move;
    api.choose(view.legal[api.mover()][move]);
  }

  function askForPiece(options) {
    const white = colourOf(letterOn(options[0].slice(0, 2))) === "white";
    const choices = [..."qrbn"].map((letter) => {
      const onclick = () => send(options[0].slice(0, 4) + letter);
      return html("button", { "aria-label": NAMES[letter], onclick }, piece(white ? letter.toUpperCase() : letter));
    });
    promotion.replaceChildren(html("p", {}, "Promote to"), ...choices, html("button", { class: "cancel" }, "Cancel"));
    promotion.onclick = () => promotion.close();
    const asked = view;
    setTimeout(() => view === asked && promotion.showModal()); // after the click that this press becomes
  }

  function squareUnder({ clientX, clientY }) {
    const { left, top, width } = grid.getBoundingClientRect();
    const [column, row] = [clientX - left, clientY - top].map((pixels) => Math.floor((8 * pixels) / width));
    return Math.min(column, row) >= 0 && Math.max(column, row) < 8 ? nameAt(8 * row + column) : undefined;
  }

  grid.onpointerdown = (event) => {
    const square = squareUnder(event);
    if (event.button || !event.isPrimary || !square) return;
    drag = { square, x: event.clientX, y: event.clientY };
    if (moves(square).length) drag.piece = buttonOf(square).firstChild;
    grid.setPointerCapture(event.pointerId);
  };

  grid.onpointermove = ({ clientX, clientY, isPrimary }) => {
    if (!drag?.piece || !isPrimary) return;
    const [right, down] = [clientX - drag.x, clientY - drag.y];
    if (!drag.moving && Math.hypot(right, down) < DRAG_PIXELS) return;
    if (!drag.moving) paint((selected = drag.square));
    drag.moving = true;
    drag.piece.classList.add("lifted");
    drag.piece.style.translate = `${right}px ${down}px`;
  };

  grid.onpointerup = (event) => {
    const square = squareUnder(event);
    const ended = endDrag();
    if (!ended || !square) return;
    if (ended.moving ? square !== ended.square : square === ended.square) touch(square, ended.moving);
  };

  grid.onpointercancel = endDrag;
  grid.addEventListener("keydown", (event) => event.key === "Escape" && paint((selected = undefined)));

  function endDrag() {
    const ended = drag;
    drag = undefined;
    ended?.piece?.classList.remove("lifted");
    ended?.piece?.style.removeProperty("translate");
    return ended;
  }

  function glide(move) {
    const [from, to] = [move.slice(0, 2), move.slice(2, 4)].map(buttonOf);
    const way = `${from.offsetLeft - to.offsetLeft}px ${from.offsetTop - to.offsetTop}px`;
    animate(to.firstChild, { translate: [way, "0 0"], zIndex: [3, 3] }, { duration: 160, easing: "ease-out" });
  }

  return {
    help: "Drag a piece, or click it and then a square. By keyboard: Tab to the board, arrows, Enter.",
    log: true,
    draw(next, before) {
      view = next;
      const people = view.players.map((player) => player === "person");
      if (people[0] !== people[1] && `${view.players}` !== `${before?.players}`) flipped = people[1];
      selected = undefined;
      endDrag();
      promotion.close();
      paint();
      const move = view.log.at(-1)?.[0].code;
      if (view.steps === before?.steps + 1 && move !== dropped) glide(move);
    },
  };
}
