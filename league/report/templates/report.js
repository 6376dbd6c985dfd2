"use strict";

function makeSortable(table) {
  const headings = [...table.tHead.rows[0].cells];
  const body = table.tBodies[0];
  headings.forEach((heading, column) => {
    heading.querySelector("button")?.addEventListener("click", () => {
      const rising = heading.ariaSort
        ? heading.ariaSort === "descending"
        : heading.classList.contains("rising");
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.ariaSort = rising ? "ascending" : "descending";
      const sign = rising ? 1 : -1;
      const compare = (one, other) => {
        if (one.dataset.value === undefined) {
          return sign * one.textContent.localeCompare(other.textContent, "en", { numeric: true });
        }
        const [a, b] = [one, other].map((cell) => parseFloat(cell.dataset.value));
        return isNaN(a) - isNaN(b) || sign * (a - b) || 0; // empty cells always go last
      };
      body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
    });
  });
}

function makeSearchable(input) {
  const rows = input.parentElement.querySelector("tbody").rows;
  input.addEventListener("input", () => {
    for (const row of rows) {
      const name = row.querySelector(".name").textContent;
      row.hidden = !name.toLowerCase().includes(input.value.toLowerCase());
    }
  });
}

function makeViewer(section) {
  const games = JSON.parse(section.dataset.games);
  const parts = ["select", ".caption", ".picture", ".board", ".position", "img", "input", ".moves"];
  const [choice, caption, picture, board, text, image, slider, moves] = parts.map((part) => section.querySelector(part));

  function draw({ frames, tiles, columns }, step) {
    const cells = [];
    for (const frame of frames.slice(0, step + 1)) {
      for (const [cell, tile] of frame) cells[cell] = tiles[tile];
    }
    const changed = new Set(step ? frames[step].map(([cell]) => cell) : []);
    board.style.setProperty("--columns", columns);
    board.style.setProperty("--rows", cells.length / columns);
    board.replaceChildren(
      ...cells.map(([fill, label, ink], index) => {
        const cell = document.createElement("div");
        cell.textContent = label && `${label.trim()}\ufe0e`; // never as an emoji
        cell.style.cssText = `background: ${fill}; color: ${ink}; --length: ${label.length}`;
        cell.classList.toggle("pale", ink === "white" && label.length === 1);
        cell.classList.toggle("margin", fill === "none");
        cell.classList.toggle("changed", changed.has(index));
        return cell;
      }),
    );
  }

  function go(step) {
    const game = games[choice.selectedIndex];
    slider.value = step;
    if (game.texts) text.textContent = game.texts[slider.valueAsNumber];
    else if (game.images) image.src = game.images[slider.valueAsNumber];
    else if (game.frames) draw(game, slider.valueAsNumber);
    else return;
    moves.querySelector(".current")?.classList.remove("current");
    const current = moves.children[slider.valueAsNumber - 1];
    current?.classList.add("current");
    moves.scrollTop = current ? current.offsetTop - moves.clientHeight / 2 : 0;
  }

  function open() {
    const game = games[choice.selectedIndex];
    const [shown, length] = [game.moves.length, game.length].map((n) => n.toLocaleString("en"));
    caption.textContent = `${game.title}.`;
    if (!game.length) caption.append(" No move was made.");
    if (shown !== length) caption.append(` Only the last ${shown} of its ${length} moves are here.`);
    if (game.why_undrawn) caption.append(` There are no pictures: ${game.why_undrawn}`);
    [picture.hidden, board.hidden, text.hidden, image.hidden] = [game.why_undrawn, !game.frames, !game.texts, !game.images];
    slider.max = game.moves.length;
    moves.replaceChildren(
      ...game.moves.map((move, index) => {
        const link = document.createElement("span");
        link.textContent = move;
        link.addEventListener("click", () => go(index + 1));
        return link;
      }),
    );
    go(game.opens_at || game.moves.length);
  }

  choice.addEventListener("change", open);
  slider.addEventListener("input", () => go(slider.valueAsNumber));
  for (const button of section.querySelectorAll("[data-step]")) {
    button.addEventListener("click", () => go(slider.valueAsNumber + Number(button.dataset.step)));
  }
  addEventListener("pageshow", open); // after Back, a browser may restore the choice by then
  open();
}

// A phone has no pointer to rest on a cell, and hides its scroll bars.
function makeTappable(section) {
  section.querySelector("table").addEventListener("click", ({ target }) => {
    section.querySelector(".detail").textContent = target.title;
  });
}

function hintAtScrolling(box) {
  const hint = Object.assign(document.createElement("p"), { className: "hint" });
  box.before(hint);
  new ResizeObserver(() => {
    const ways = [
      box.scrollWidth > box.clientWidth + 1 && "sideways →",
      box.scrollHeight > box.clientHeight + 1 && "down ↓",
    ].filter(Boolean);
    hint.textContent = ways.length ? `This table scrolls ${ways.join(" and ")}` : "";
  }).observe(box);
}

document.querySelectorAll("table.sortable").forEach(makeSortable);
document.querySelectorAll("input[type=search]").forEach(makeSearchable);
document.querySelectorAll("#cross-table").forEach(makeTappable);
document.querySelectorAll(".scroll").forEach(hintAtScrolling);
document.querySelectorAll("[data-games]").forEach(makeViewer);
