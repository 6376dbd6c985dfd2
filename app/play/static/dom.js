// Helpers that build DOM elements. Text always goes in as text, never as markup.

export const byId = (id) => document.getElementById(id);
export const range = (count) => [...Array(count).keys()];
export const whole = (number) => Math.round(number).toLocaleString("en");

// A key that starts with "on" is a listener, and one that starts with "--" is a CSS variable.
function fill(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key.startsWith("--")) element.style.setProperty(key, value);
    else if (value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function setClasses(element, flags) {
  for (const [name, on] of Object.entries(flags)) element.classList.toggle(name, Boolean(on));
}

export function animate(element, frames, options) {
  if (!matchMedia("(prefers-reduced-motion: reduce)").matches) element.animate(frames, options);
}

// A square of buttons becomes one stop for Tab, within which the arrow keys move and wrap round.
export function moveByArrows(buttons, side, first = 0) {
  const directions = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
  buttons.forEach((button, index) => {
    button.tabIndex = index === first ? 0 : -1;
    button.addEventListener("focus", () => {
      for (const other of buttons) other.tabIndex = other === button ? 0 : -1;
    });
    button.addEventListener("keydown", (event) => {
      if (!directions[event.key] || event.altKey) return;
      const [down, right] = directions[event.key];
      const row = (Math.floor(index / side) + down + side) % side;
      buttons[row * side + ((index + right + side) % side)].focus();
      event.preventDefault();
    });
  });
}

export const statItems = (named) =>
  Object.entries(named).map(([name, text]) => html("div", {}, html("dt", {}, name), html("dd", {}, text)));
