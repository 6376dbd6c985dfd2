// The chess pieces, drawn in a box of 45. Fonts would make them differ, or turn the pawn into an emoji.

import { svg } from "../dom.js";

export const NAMES = { p: "pawn", n: "knight", b: "bishop", r: "rook", q: "queen", k: "king" };

const BASE = "M11 39.5v-2.2q0-2.8 3-2.8h17q3 0 3 2.8v2.2z";
const ball = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0z`;

// Filled shapes from back to front, and then any lines within them.
const SHAPES = {
  p: [["M15.5 34.5q4.5-4 4.8-12h4.4q.3 8 4.8 12z", ball(22.5, 15, 5.2), "M17.5 19.8h10a1.5 1.5 0 0 1 0 3h-10a1.5 1.5 0 0 1 0-3z"]],
  r: [["M14.5 34.5l1.8-16.5h12.4l1.8 16.5z", "M12.8 8.5h4.4V12h3.1V8.5h4.4V12h3.1V8.5h4.4v6.7L29 18.5H16l-3.2-3.3z"]],
  b: [
    ["M16 34.5q3.5-2.5 3.8-7h5.4q.3 4.5 3.8 7z", "M22.5 9.5c5 3.7 7.3 7.3 7.3 10.7 0 2.4-1.3 4.3-2.8 5.3h-9c-1.5-1-2.8-2.9-2.8-5.3 0-3.4 2.3-7 7.3-10.7z", ball(22.5, 7.5, 2.2), "M17 25.2h11a1.4 1.4 0 0 1 0 2.8H17a1.4 1.4 0 0 1 0-2.8z"],
    "M25.5 14.5l-3.5 5.5",
  ],
  n: [
    ["M14.5 34.5c0-6 6.5-8 7.5-13.5-2 1.5-4 1.5-6 2.5l-2.5 2.5c-2 .8-5-1.3-4.5-3.5l5-7.5c.5-2 1.8-3.5 3.5-4.2L18 6l3.8 3.6C31 10 34 21 31.8 34.5z"],
    "M17.3 15.3l.2-.3M25.5 14q4.2 5 3.5 16",
  ],
  q: [
    ["M14.5 34.5l.8-5L8.5 14l7.8 8.5-.6-12.3 4.6 11.3L22.5 8l2.2 13.5 4.6-11.3-.6 12.3 7.8-8.5-6.8 15.5.8 5z", ball(8.5, 13, 2), ball(15.5, 9, 2), ball(22.5, 7, 2), ball(29.5, 9, 2), ball(36.5, 13, 2)],
    "M17 29.8h11",
  ],
  k: [
    ["M21.2 4h2.6v2.7h2.7v2.6h-2.7V15h-2.6V9.3h-2.7V6.7h2.7z", "M14.5 34.5l.5-5c-3.5-3-6-6-6-9.2 0-6 9-7.5 13.5-.8 4.5-6.7 13.5-5.2 13.5.8 0 3.2-2.5 6.2-6 9.2l.5 5z", "M22.5 27c-2-3.5-3.7-7-3.7-10 0-5 7.4-5 7.4 0 0 3-1.7 6.5-3.7 10z"],
    "M17 29.8h11",
  ],
};

export const colourOf = (letter) => (letter < "a" ? "white" : "black");

// Return the SVG of a piece, given its letter in a FEN.
export function piece(letter) {
  const [shapes, lines] = SHAPES[letter.toLowerCase()];
  return svg(
    "svg",
    { viewBox: "0 0 45 45", class: `piece ${colourOf(letter)}`, "aria-hidden": "true" },
    [...shapes, BASE].map((d) => svg("path", { d })),
    lines && svg("path", { d: lines, class: "detail" }),
  );
}
