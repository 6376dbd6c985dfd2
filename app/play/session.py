"""One game in the browser: who has each seat, the moves so far, and what the page may see."""

import datetime
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sparring.core.seeds import derive
from sparring.envs.adapters.base import ONLY_ROW
from sparring.envs.compiled.game import CompiledBatch, CompiledGame
from sparring.envs.display import display_of, may_hide_information
from sparring.envs.game import Game
from sparring.envs.games.chess import notation
from sparring.envs.games.chess.fen import START
from sparring.envs.openspiel.game import SpielGame
from sparring.league.export import RESULTS
from sparring.play.catalogue import PERSON
from sparring.play.scenes import scene_of
from sparring.players.player import Decision, Turns
from sparring.players.solvers.solution import MoveGrader

SHOWN_STEPS, SHOWN_SOLO_STEPS = 1_000, 100  # the last ones
SHOWN_OPTIONS = 6


class RequestError(Exception):
    """A request cannot be met, and has changed nothing. `status` is the HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Move(NamedTuple):
    """One seat's action, with its names."""

    seat: int
    action: int
    code: str
    """The game's name for the action. In chess that is UCI notation."""
    name: str
    """The move as people write it. In chess that is SAN."""


class Step(NamedTuple):
    """One step of the game: the move of each seat that acted, and who had the seats."""

    moves: list[Move]
    players: list[str]
    decisions: dict[int, dict[str, Any]]
    """The agents' decisions as JSON for the page, by seat."""
    seen: set[tuple[int, int]]
    """In a game with hidden information, each seat with each mover whose move it saw."""


class GameSession:
    """A game in progress between people and agents. `players` has an id for each seat."""

    def __init__(self, game: Game, players: list[str], seed: int) -> None:
        self.game, self.players, self._seed = game, players, seed
        self.revision = 0
        """Number of changes so far. A request names the one it saw, so none is applied twice."""
        self.is_abandoned = False
        """Whether its player has asked for a new game in its place."""
        self._display, self._is_hidden = display_of(game, seed), may_hide_information(game)
        self._steps: list[Step] = []
        self._sealed: dict[int, int] = {}
        """Simultaneous actions that wait for the other seats', by seat. They are never shown."""

    @property
    def waiting(self) -> list[int]:
        """The seats that have yet to move."""
        seats = self._display.batch.pending_decisions()[1].tolist()
        return [seat for seat in seats if seat not in self._sealed]

    @property
    def is_in_progress(self) -> bool:
        return bool((self._steps or self._sealed) and self.waiting and not self.is_abandoned)

    @property
    def has_take_back(self) -> bool:
        """Whether moves can be undone: not where that may reveal chance or anything hidden."""
        game = self.game
        is_certain = (isinstance(game, CompiledGame) and not game.chance) or (
            isinstance(game, SpielGame) and not game.has_chance
        )
        return is_certain and not (game.simultaneous or self._is_hidden)

    def set_players(self, players: list[str]) -> None:
        """Change who has each seat, and drop the sealed move of a seat that changes hands."""
        changed = {seat for seat, player in enumerate(players) if player != self.players[seat]}
        self._sealed = {
            seat: action for seat, action in self._sealed.items() if seat not in changed
        }
        self.players, self.revision = players, self.revision + 1

    def move(self, seat: int, action: int) -> None:
        """Make a person's move. The game steps once every seat has moved."""
        if seat not in self.waiting or self.players[seat] != PERSON:
            raise RequestError(409, "It is not a person's turn in that seat.")
        if action not in self._display.legal(seat):
            raise RequestError(422, "That move is not legal.")
        if self.waiting == [seat]:
            self._step({seat: action}, {})
        else:
            self._sealed[seat], self.revision = action, self.revision + 1
        self.is_abandoned = False

    def agent_turns(self) -> dict[int, Turns]:
        """Return each waiting agent's turn, by seat. Raise if a person has yet to move.

        The turns have nothing of the sealed moves. A compiled game's are on a copy.
        """
        if not self.waiting or any(self.players[seat] == PERSON for seat in self.waiting):
            raise RequestError(409, "It is not an agent's turn.")
        batch = self._display.batch
        if isinstance(self.game, CompiledGame):
            batch = CompiledBatch(self.game, batch.states)
        return {
            s: Turns.of(batch, ONLY_ROW, ONLY_ROW + s, derive(self._seed, s)) for s in self.waiting
        }

    def advance(self, decisions: Mapping[int, Decision]) -> None:
        """Play the decisions that the agents made for `agent_turns`."""
        shown = {seat: self._decision_json(seat, decision) for seat, decision in decisions.items()}
        self._step({seat: decision.action for seat, decision in decisions.items()}, shown)

    def take_back(self) -> None:
        """Undo moves back to a person's last turn, or one move if only agents play."""
        if not (self.has_take_back and self._steps):
            raise RequestError(409, "There is no move to take back.")
        step = self._steps.pop()
        while self._steps and PERSON in self.players and self.players[step.moves[0].seat] != PERSON:
            step = self._steps.pop()
        self._display = display_of(self.game, self._seed)
        for step in self._steps:
            self._display.step({move.seat: move.action for move in step.moves})
        self.revision += 1

    def view(self) -> dict[str, Any]:
        """Return all that the page may know of the game, as JSON.

        While a person plays a game with hidden information, that is what one seat knows: the only
        person's, or that of the person to move. Once the game is over, all is shown.
        """
        batch, seats, waiting = self._display.batch, range(self.game.seats), self.waiting
        people = [seat for seat in seats if self.players[seat] == PERSON]
        is_private = self._is_hidden and bool(people and waiting)
        viewer = next((seat for seat in people if seat in waiting or len(people) == 1), None)
        recent = self._steps[-(SHOWN_STEPS if len(seats) > 1 else SHOWN_SOLO_STEPS) :]

        def entry(step: Step, move: Move) -> dict[str, Any]:
            if is_private and (viewer, move.seat) not in step.seen:
                return {"seat": move.seat, "name": "?"}
            return move._asdict()

        view = {
            "name": self.game.name,
            "game": self.game.spec,
            "revision": self.revision,
            "players": self.players,
            "waiting": waiting,
            "sealed": list(self._sealed),
            "legal": [{} if is_private and s != viewer else self._named_actions(s) for s in seats],
            "scene": scene_of(self._display, is_private, viewer),
            "is_private": is_private,
            "steps": len(self._steps),
            "log": [[entry(step, move) for move in step.moves] for step in recent],
            "decisions": {},
            "ending": None if waiting else batch.failures.get(0) or batch.ending(0),
            "has_failed": bool(batch.failures),
            "has_take_back": self.has_take_back,
            "has_pgn": notation.is_standard(self.game),
        }
        if is_private:
            return view
        last_round = recent[-max(len(seats), 2) :]
        decisions = dict(item for step in last_round for item in step.decisions.items())
        outcome = {"score": float(batch.scores[0]), "returns": batch.returns[0].tolist()}
        return view | outcome | {"decisions": decisions}

    def hint(self, table: MoveGrader) -> dict[str, Any]:
        """Return the mover's result after each legal action, if both then play perfectly."""
        legal = [action for seat in self.waiting for action in self._display.legal(seat)]
        results = table.results(self._display.batch.states)[0, legal].tolist() if legal else []
        return {"revision": self.revision, "results": dict(zip(legal, results, strict=True))}

    def pgn(self) -> str:
        """Return the game so far as PGN."""
        if not notation.is_standard(self.game):
            raise RequestError(404, "Only standard chess has PGN.")
        batch, over = self._display.batch, not self.waiting
        start = self.game.fen_of(display_of(self.game, self._seed).batch.states[0])
        tags = {"Event": "Sparring", "Site": "?", "Date": f"{datetime.date.today():%Y.%m.%d}"}
        tags |= {"Round": "-", "White": self._movers_in(0), "Black": self._movers_in(1)}
        tags["Result"] = RESULTS[batch.scores[0]] if over else "*"
        tags |= {} if start == START else {"SetUp": "1", "FEN": start}
        moves = notation.algebraic(start, (step.moves[0].code for step in self._steps))
        return notation.as_pgn(tags, moves, batch.ending(0) if over else None)

    def _movers_in(self, seat: int) -> str:
        """Return who has made the seat's moves, or else who has it."""
        movers = (step.players[seat] for step in self._steps if step.moves[0].seat == seat)
        return " and ".join(dict.fromkeys(movers)) or self.players[seat]

    def _named_actions(self, seat: int) -> dict[str, int]:
        """Return the seat's legal actions by name. Those that share one also get their index."""
        names = {a: self._display.action_name(seat, a) for a in self._display.legal(seat)}
        uses = Counter(names.values())
        return {name if uses[name] == 1 else f"{name} ({a})": a for a, name in names.items()}

    def _named_move(self, seat: int, action: int) -> Move:
        name = code = self._display.action_name(seat, action)
        if notation.is_standard(self.game):
            fen = self.game.fen_of(self._display.batch.states[0])
            name = notation.algebraic(fen, [code])[0].split()[-1]
        return Move(seat, action, code, name)

    def _step(self, last_actions: dict[int, int], decisions: dict[int, dict[str, Any]]) -> None:
        actions = self._sealed | last_actions
        moves = [self._named_move(seat, action) for seat, action in sorted(actions.items())]
        seen = {
            (seat, mover)
            for seat in range(self.game.seats if self._is_hidden else 0)
            for mover, action in actions.items()
            if self._display.shows_action(seat, mover, action)
        }
        self._display.step(actions)
        self._steps.append(Step(moves, self.players, decisions, seen))
        self._sealed, self.revision = {}, self.revision + 1

    def _decision_json(self, seat: int, decision: Decision) -> dict[str, Any]:
        """Return a decision as JSON: its value, and the played move among the top few.

        Moves are ranked by the policy's probabilities, or else by their Q-values.
        """
        is_policy = decision.probs is not None
        scores = decision.probs if is_policy else decision.q_values
        options = []
        if scores is not None:
            floor = 0 if is_policy else -np.inf
            candidates = (a for a in self._display.legal(seat) if floor < scores[a] < np.inf)
            ranked = sorted(candidates, key=lambda action: -scores[action])
            options = [
                {"name": self._named_move(seat, action).name, "score": float(scores[action])}
                for rank, action in enumerate(ranked)
                if rank < SHOWN_OPTIONS or action == decision.action
            ]
        has_value = decision.value is not None and np.isfinite(decision.value)
        return {
            "player": self.players[seat],
            "played": self._named_move(seat, decision.action).name,
            "value": decision.value if has_value else None,
            "is_policy": is_policy,
            "options": options,
        }
