"""One game in the browser: who has each seat, the moves so far, and what the page may see."""

import datetime
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sparring.core.arrays import Ints
from sparring.core.seeds import derive
from sparring.envs.compiled.game import CompiledBatch, CompiledGame
from sparring.envs.games.chess import notation
from sparring.league.export import RESULTS
from sparring.play.catalogue import PERSON, renderer_of
from sparring.players.player import Decision, Turns
from sparring.players.solvers.solution import MoveGrader

SHOWN_STEPS = {1: 100, 2: 1_000}  # the last ones, by number of seats. No game for two has more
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
    """One step of the game: the state before it, and the move of each seat that acted."""

    before: Ints
    moves: list[Move]
    decisions: dict[int, dict[str, Any]]
    """The agents' decisions as JSON for the page, by seat."""


class GameSession:
    """A game in progress between people and agents. `players` has an id for each seat."""

    def __init__(self, game: CompiledGame, players: list[str], seed: int) -> None:
        self.game, self.players, self._seed = game, players, seed
        self.revision = 0
        """Number of changes so far. A request names the one it saw, so none is applied twice."""
        self._batch = game.batch(np.array([seed]))
        self._steps: list[Step] = []
        self._sealed: dict[int, int] = {}
        """Simultaneous actions that wait for the other seat's, by seat. They are never shown."""

    @property
    def waiting(self) -> list[int]:
        """The seats that have yet to move."""
        return [
            seat for seat in self._batch.pending_decisions()[1].tolist() if seat not in self._sealed
        ]

    @property
    def has_take_back(self) -> bool:
        """Whether moves can be undone: not where that would reveal chance or a sealed move."""
        return not (self.game.chance or self.game.simultaneous)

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
        if action not in self._legal(seat):
            raise RequestError(422, "That move is not legal.")
        self._sealed[seat], self.revision = action, self.revision + 1
        if not self.waiting:
            self._step({})

    def agent_turns(self) -> dict[int, Turns]:
        """Return each waiting agent's turn, by seat. Raise if a person has yet to move.

        The turns are on a copy of the game that has nothing of the sealed moves.
        """
        if not self.waiting or any(self.players[seat] == PERSON for seat in self.waiting):
            raise RequestError(409, "It is not an agent's turn.")
        batch, row = CompiledBatch(self.game, self._batch.states), np.zeros(1, np.int64)
        return {s: Turns.of(batch, row, np.array([s]), derive(self._seed, s)) for s in self.waiting}

    def advance(self, decisions: Mapping[int, Decision]) -> None:
        """Play the decisions that the agents made for `agent_turns`."""
        shown = {seat: self._decision_json(seat, decision) for seat, decision in decisions.items()}
        self._sealed |= {seat: decision.action for seat, decision in decisions.items()}
        self.revision += 1
        self._step(shown)

    def take_back(self) -> None:
        """Undo moves back to a person's last turn, or one move if only agents play."""
        if not (self.has_take_back and self._steps):
            raise RequestError(409, "There is no move to take back.")
        step = self._steps.pop()
        while self._steps and PERSON in self.players and self.players[step.moves[0].seat] != PERSON:
            step = self._steps.pop()
        self._batch = CompiledBatch(self.game, step.before[None])
        self.revision += 1

    def view(self) -> dict[str, Any]:
        """Return all that the page may know of the game, as JSON."""
        batch, over = self._batch, bool(self._batch.over[0])
        state, legal = batch.states[0], [self._legal(seat) for seat in range(self.game.seats)]
        recent = self._steps[-SHOWN_STEPS[self.game.seats] :]
        return {
            "game": self.game.spec,
            "revision": self.revision,
            "players": self.players,
            "waiting": self.waiting,
            "sealed": list(self._sealed),
            "legal": [{self.game.action_name(state, a): a for a in actions} for actions in legal],
            "scene": renderer_of(self.game.name).scene(self.game, state, legal[0]),
            "steps": len(self._steps),
            "log": [[move._asdict() for move in step.moves] for step in recent],
            "decisions": dict(item for step in recent[-2:] for item in step.decisions.items()),
            "score": int(batch.scores[0]),
            "ending": batch.ending(0) if over else None,
            "has_take_back": self.has_take_back,
            "has_pgn": notation.is_standard(self.game),
        }

    def hint(self, table: MoveGrader) -> dict[str, Any]:
        """Return the mover's result after each legal action, if both then play perfectly."""
        legal = [action for seat in self.waiting for action in self._legal(seat)]
        results = table.results(self._batch.states)[0, legal].tolist() if legal else []
        return {"revision": self.revision, "results": dict(zip(legal, results, strict=True))}

    def pgn(self) -> str:
        """Return the game so far as PGN."""
        if not notation.is_standard(self.game):
            raise RequestError(404, "Only standard chess has PGN.")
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

    def _named_move(self, seat: int, action: int) -> Move:
        state = self._batch.states[0]
        name = code = self.game.action_name(state, action)
        if notation.is_standard(self.game):
            name = notation.algebraic(self.game.fen_of(state), [code])[0].split()[-1]
        return Move(seat, action, code, name)

    def _step(self, decisions: dict[int, dict[str, Any]]) -> None:
        moves = [self._named_move(seat, action) for seat, action in sorted(self._sealed.items())]
        self._steps.append(Step(self._batch.states[0].copy(), moves, decisions))
        self._batch.step(np.array([[self._sealed.get(s, 0) for s in range(self.game.seats)]]))
        self._sealed = {}

    def _decision_json(self, seat: int, decision: Decision) -> dict[str, Any]:
        """Return a decision as JSON: its value, and the played move among the top few.

        Moves are ranked by the policy's probabilities, or else by their Q-values.
        """
        is_policy = decision.probs is not None
        scores = decision.probs if is_policy else decision.q_values
        options = []
        if scores is not None:
            floor = 0 if is_policy else -np.inf
            candidates = (a for a in self._legal(seat) if floor < scores[a] < np.inf)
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
