"""What env runners report about the games that they have finished."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from sparring.league.pool.matchmaking import MatchScore


@dataclass
class EpisodeStats:
    returns: list[float] = field(default_factory=list)
    """The return of each seat that the learning policy had in a finished game."""
    lengths: list[int] = field(default_factory=list)
    """The steps in each finished game, counting every seat's turns."""
    scores: dict[str, MatchScore] = field(default_factory=dict)
    """The learning policy's points and games against each opponent, by name."""
    failures: list[str] = field(default_factory=list)
    """The cause of each game in which a user's code failed."""
    moves: Counter[bool] = field(default_factory=Counter)
    """Without action masking, the policy's moves by whether they were legal."""

    @classmethod
    def merged(cls, parts: Iterable[Self]) -> Self:
        whole = cls()
        for part in parts:
            whole.returns += part.returns
            whole.lengths += part.lengths
            whole.failures += part.failures
            whole.moves += part.moves
            for name, score in part.scores.items():
                whole.scores[name] = np.add(whole.scores.get(name, 0.0), score).tolist()
        return whole

    def metrics(self) -> dict[str, float]:
        metrics = {}
        if self.lengths:
            metrics["episode_length"] = sum(self.lengths) / len(self.lengths)
            metrics["episode_return"] = sum(self.returns) / len(self.returns)
        if self.moves:
            metrics["invalid_move_rate"] = self.moves[False] / self.moves.total()
        return metrics
