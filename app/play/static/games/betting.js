// Nothing on the page tells a bet until the server reveals both: not the focus, nor where the pointer rests.

import { animate, html, range, whole } from "../dom.js";

const MAX_DRAWN = 20; // chips. More are only counted, and bets are typed
const MAX_DIGITS = 3;

export function mount(api) {
  let view;
  let typed = "";
  const [purses, matches, bets] = ["purses", "matches", "bets"].map((name) => html("div", { class: name }));
  api.element.append(purses, matches, bets);

  function place(chips) {
    showTyped("");
    api.element.focus({ preventScroll: true });
    api.choose(chips);
  }

  // What is typed is bet only on Enter, since another digit may follow.
  function type(digit) {
    const field = bets.querySelector("input");
    if (!field) return showTyped(`${typed}${digit}`.slice(0, MAX_DIGITS));
    field.value = digit;
    field.focus();
  }

  function showTyped(text) {
    typed = text;
    const most = view.scene.chips[api.mover()];
    const advice = Number(typed) > most ? `is more than the ${most} that you have. Press Backspace.` : "is typed. Enter bets it.";
    bets.querySelector("output")?.replaceChildren(typed && `${typed} ${advice}`);
    api.element.focus({ preventScroll: true });
  }

  function placeTyped() {
    const chips = Number(typed);
    if (!typed || chips > view.scene.chips[api.mover()]) return;
    showTyped("");
    return api.play(chips);
  }

  function result({ score, scene: { wins } }) {
    const [most, least] = [Math.max(...wins), Math.min(...wins)];
    const matches = `${most} ${most === 1 ? "match" : "matches"}`;
    return score ? `${api.seats[score > 0 ? 0 : 1]} wins, by ${matches} to ${least}.` : `A draw, at ${matches} each.`;
  }

  function purse(seat) {
    const [chips, wins] = [view.scene.chips[seat], view.scene.wins[seat]];
    const spent = view.log.reduce((sum, step) => sum + step[seat].action, 0);
    const drawn = chips + spent <= MAX_DRAWN ? range(chips + spent) : [];
    return html(
      "div",
      { class: `purse seat-${seat}` },
      html("h2", {}, api.seats[seat]),
      html("p", {}, html("b", {}, whole(chips)), chips === 1 ? " chip · " : " chips · ", html("b", {}, wins), " won"),
      html("div", { "aria-hidden": "true" }, drawn.map((n) => html("i", { class: n < chips ? "chip" : "chip spent" }))),
    );
  }

  function match(number) {
    const offered = view.log[number - view.steps + view.log.length]?.map((move) => move.action);
    const isNow = number === view.steps;
    const card = (seat) => {
      if (offered) return html("b", { class: `seat-${seat} ${offered[seat] > offered[1 - seat] ? "won" : ""}` }, offered[seat]);
      const isSealed = isNow && view.sealed.includes(seat);
      return html("b", { class: `seat-${seat} ${isSealed ? "sealed" : "blank"}` }, isSealed && "?");
    };
    const outcome = offered && (offered[0] === offered[1] ? "tie" : api.seats[Number(offered[1] > offered[0])]);
    return html(
      "div",
      { class: isNow ? "match now" : "match" },
      html("small", {}, `Match ${number + 1}`),
      card(0),
      card(1),
      html("small", {}, outcome || " "),
    );
  }

  function choices(seat) {
    const most = view.scene.chips[seat];
    const isShared = view.players.every((player) => player === "person");
    const title = html("p", {}, isShared ? `${api.seats[seat]} bets. ${api.seats[1 - seat]}, look away.` : "Your bet");
    if (most <= MAX_DRAWN) {
      // The second half of a double click would be the next bet.
      const button = (chips) => html("button", { name: `bet ${chips}`, onclick: (event) => event.detail < 2 && place(chips) }, chips);
      // On a shared screen the bets start at a random one, so a pointer that stays there tells nothing.
      const first = isShared ? Math.floor(Math.random() * (most + 1)) : 0;
      const buttons = range(most + 1).map((n) => button((first + n) % (most + 1)));
      return [title, html("div", { class: `seat-${seat}` }, buttons), html("output")];
    }
    const field = html("input", { type: "number", min: 0, max: most, required: true, "aria-label": "Chips to bet" });
    const onsubmit = (event) => {
      event.preventDefault();
      place(field.valueAsNumber);
    };
    return [title, html("form", { onsubmit }, field, html("button", {}, "Bet"))];
  }

  return {
    help: "The higher bet takes the match, and both bets are spent. Win more matches. Click a bet, or type it and press Enter.",
    keys: {
      ...Object.fromEntries(range(10).map((digit) => [digit, () => type(digit)])),
      Backspace: () => showTyped(typed.slice(0, -1)),
      Enter: placeTyped,
    },
    result,
    draw(next, before) {
      view = next;
      typed = "";
      purses.replaceChildren(purse(0), purse(1));
      matches.replaceChildren(...range(view.scene.matches).map(match));
      bets.replaceChildren(...(api.mover() === undefined ? [] : choices(api.mover())));
      if (view.steps !== before?.steps + 1) return;
      const newest = matches.children[view.steps - 1];
      matches.scrollLeft = newest.offsetLeft - matches.offsetLeft - newest.offsetWidth;
      for (const card of newest.querySelectorAll("b")) animate(card, { scale: ["0 1", "1 1"] }, 220);
    },
  };
}
