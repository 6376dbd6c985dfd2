"""One open game: who has each seat, the moves so far, and what the page may know of it."""

import datetime
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sparring.envs.arrays import Ints
from sparring.envs.chess import notation
from sparring.envs.compiled_batch import CompiledBatch
from sparring.envs.compiled_game import CompiledGame
from sparring.envs.seeds import derive
from sparring.league.export import RESULTS
from sparring.play.roster import PERSON, stage_of
from sparring.players.player import Thought, Turns
from sparring.players.solved.solution import MoveGrader

SHOWN_STEPS = {1: 100, 2: 1_000}  # the last ones, by seats. No game for two has more
SHOWN_OPTIONS = 6


class RefusalError(Exception):
    """A request that cannot be met. Nothing has changed."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Move(NamedTuple):
    seat: int
    action: int
    code: str
    """The action's name."""
    name: str
    """As people write it. In chess that is SAN."""


class Step(NamedTuple):
    before: Ints
    moves: list[Move]
    thoughts: dict[int, dict[str, Any]]
    """By seat, and ready for the page."""


class Sitting:
    def __init__(self, game: CompiledGame, players: list[str], seed: int) -> None:
        self.game, self.players, self._seed = game, players, seed
        self.revision = 0
        """It counts the changes. A request names the one that it saw, so none is applied twice."""
        self._batch = game.batch(np.array([seed]))
        self._steps: list[Step] = []
        self._sealed: dict[int, int] = {}
        """Where both move at once, the actions that wait for the other. They are never shown."""

    @property
    def waiting(self) -> list[int]:
        """The seats that have yet to move."""
        return [seat for seat in self._batch.waiting()[1].tolist() if seat not in self._sealed]

    @property
    def has_take_back(self) -> bool:
        """Not where it would show what chance or the other side will do."""
        return not (self.game.chance or self.game.simultaneous)

    def reseat(self, players: list[str]) -> None:
        changed = {seat for seat, player in enumerate(players) if player != self.players[seat]}
        self._sealed = {seat: own for seat, own in self._sealed.items() if seat not in changed}
        self.players, self.revision = players, self.revision + 1

    def move(self, seat: int, action: int) -> None:
        """A person's."""
        if seat not in self.waiting or self.players[seat] != PERSON:
            raise RefusalError(409, "It is not a person's turn in that seat.")
        if action not in self._legal(seat):
            raise RefusalError(422, "That move is not legal.")
        self._sealed[seat], self.revision = action, self.revision + 1
        if not self.waiting:
            self._step({})

    def agents_turns(self) -> dict[int, Turns]:
        """By seat, on a copy of the game that has nothing of the sealed moves. People go first."""
        if not self.waiting or any(self.players[seat] == PERSON for seat in self.waiting):
            raise RefusalError(409, "It is not an agent's turn.")
        batch, row = CompiledBatch(self.game, self._batch.states), np.zeros(1, np.int64)
        return {s: Turns.of(batch, row, np.array([s]), derive(self._seed, s)) for s in self.waiting}

    def advance(self, thoughts: Mapping[int, Thought]) -> None:
        """Play what the agents made of `agents_turns`."""
        shown = {seat: self._shown(seat, thought) for seat, thought in thoughts.items()}
        self._sealed |= {seat: thought.action for seat, thought in thoughts.items()}
        self.revision += 1
        self._step(shown)

    def take_back(self) -> None:
        """To a person's last turn, or between agents by one move."""
        if not (self.has_take_back and self._steps):
            raise RefusalError(409, "There is no move to take back.")
        step = self._steps.pop()
        while self._steps and PERSON in self.players and self.players[step.moves[0].seat] != PERSON:
            step = self._steps.pop()
        self._batch = CompiledBatch(self.game, step.before[None])
        self.revision += 1

    def view(self) -> dict[str, Any]:
        batch, over = self._batch, bool(self._batch.over[0])
        state, legal = batch.states[0], [self._legal(seat) for seat in range(self.game.seats)]
        recent = self._steps[-SHOWN_STEPS[self.game.seats] :]
        return {
            "game": self.game.spec,
            "revision": self.revision,
            "players": self.players,
            "waiting": self.waiting,
            "sealed": list(self._sealed),
            "legal": [{self.game.action_name(state, a): a for a in own} for own in legal],
            "scene": stage_of(self.game.name).scene(self.game, state, legal[0]),
            "steps": len(self._steps),
            "log": [[move._asdict() for move in step.moves] for step in recent],
            "thoughts": {seat: own for step in recent[-2:] for seat, own in step.thoughts.items()},
            "score": int(batch.scores[0]),
            "ending": batch.ending(0) if over else None,
            "has_take_back": self.has_take_back,
            "has_pgn": notation.is_standard(self.game),
        }

    def hint(self, table: MoveGrader) -> dict[str, Any]:
        """The mover's result after each legal action, if both then play perfectly."""
        legal = [action for seat in self.waiting for action in self._legal(seat)]
        results = table.results(self._batch.states)[0, legal].tolist() if legal else []
        return {"revision": self.revision, "results": dict(zip(legal, results, strict=True))}

    def pgn(self) -> str:
        if not notation.is_standard(self.game):
            raise RefusalError(404, "Only standard chess has PGN.")
        batch, over = self._batch, self._batch.over[0]
        start = self.game.fen_of(self._steps[0].before if self._steps else batch.states[0])
        tags = {"Event": "Sparring", "Site": "?", "Date": f"{datetime.date.today():%Y.%m.%d}"}
        tags |= {"Round": "-", "White": self.players[0], "Black": self.players[1]}
        tags["Result"] = RESULTS[batch.scores[0]] if over else "*"
        moves = notation.algebraic(start, (step.moves[0].code for step in self._steps))
        return notation.as_pgn(tags, moves, batch.ending(0) if over else None)

    def _legal(self, seat: int) -> list[int]:
        actions: list[int] = self._batch.legal[
            0, seat, : self._batch.legal_counts[0, seat]
        ].tolist()
        return actions

    def _named(self, seat: int, action: int) -> Move:
        state = self._batch.states[0]
        name = code = self.game.action_name(state, action)
        if notation.is_standard(self.game):
            name = notation.algebraic(self.game.fen_of(state), [code])[0].split()[-1]
        return Move(seat, action, code, name)

    def _step(self, thoughts: dict[int, dict[str, Any]]) -> None:
        moves = [self._named(*own) for own in sorted(self._sealed.items())]
        self._steps.append(Step(self._batch.states[0].copy(), moves, thoughts))
        self._batch.step(np.array([[self._sealed.get(s, 0) for s in range(self.game.seats)]]))
        self._sealed = {}

    def _shown(self, seat: int, thought: Thought) -> dict[str, Any]:
        """The move that was played, among the few that it thought most of."""
        is_policy = thought.chances is not None
        figures, options = thought.chances if is_policy else thought.merits, []
        if figures is not None:
            least = 0 if is_policy else -np.inf
            weighed = (a for a in self._legal(seat) if least < figures[a] < np.inf)
            ranked = sorted(weighed, key=lambda action: -figures[action])
            options = [
                {"name": self._named(seat, action).name, "figure": float(figures[action])}
                for place, action in enumerate(ranked)
                if place < SHOWN_OPTIONS or action == thought.action
            ]
        has_value = thought.value is not None and np.isfinite(thought.value)
        return {
            "player": self.players[seat],
            "played": self._named(seat, thought.action).name,
            "value": thought.value if has_value else None,
            "are_chances": is_policy,
            "options": options,
        }
