"""The options, spaces and rendering of chess."""

import functools
from typing import Annotated, Any, Literal, Self

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field, field_validator, model_validator

from sparring.core.arrays import Floats, Ints
from sparring.core.errors import unknown_name
from sparring.core.seeds import MAX_SEED, derive
from sparring.envs.compiled.drawing import INK, Tile
from sparring.envs.compiled.game import CompiledGame
from sparring.envs.compiled.rules import Rules
from sparring.envs.games.chess import layout, piece_lists, planes, shaping
from sparring.envs.games.chess.fen import LETTERS, SQUARES, START, ranks_of, read_fen, write_fen
from sparring.envs.games.chess.moves import MAX_MOVES
from sparring.envs.games.chess.position import NONE, POSITION_SIZE, unpack_move
from sparring.envs.games.chess.rules import ENDINGS, RULES, action_to_move
from sparring.envs.games.chess.shaping import Shaping

STARTS = {
    "standard": START,
    "kings-and-rooks": "r3k2r/8/8/8/8/8/8/R3K2R w KQkq -",
    "kings-and-pawns": "4k3/pppppppp/8/8/8/8/PPPPPPPP/4K3 w - -",
}
START_SALT = 2
GLYPHS = dict(zip("pnbrqk.", ["♟", "♞", "♝", "♜", "♛", "♚", ""], strict=True))
SQUARE_COLOURS = ("#b9c4d2", "#7f93ad")
Weight = Annotated[float, Field(gt=0, le=1e9)]


class Chess(CompiledGame):
    """Chess, with options for its rules, encoding, start positions and rewards."""

    name = "chess"
    summary = "the standard game; options give king capture, piece lists and shaped rewards"
    hidden_information = False
    endings = ENDINGS
    incidental = ("fen", "starts", "max_plies", "invalid", "max_attempts", "shaping")

    rules: Literal["standard", "king-capture"] = "standard"
    encoding: Literal["planes", "pieces"] = "planes"
    extra_queens: int = Field(default=3, ge=0, le=piece_lists.MAX_EXTRA_QUEENS)
    invalid: Literal["lose", "penalise"] = "lose"
    max_attempts: int = Field(default=5_000, ge=1, le=10**9)
    max_plies: int | None = Field(default=512, ge=1, le=10**9)
    shaping: Shaping | None = None
    fen: str | None = None
    starts: dict[str, Weight] | None = Field(default=None, min_length=1, max_length=10_000)

    @field_validator("shaping", mode="before")
    @classmethod
    def _parse_shaping_flag(cls, value: Any) -> Any:
        flags: dict[str, Any] = {"true": {}, "false": None}
        return flags.get(str(value).lower(), value)

    @field_validator("starts", mode="before")
    @classmethod
    def _parse_unweighted_starts(cls, value: Any) -> Any:
        listed = value.split("+") if isinstance(value, str) else value
        if isinstance(listed, list | tuple):
            return {str(start): listed.count(start) for start in listed}
        return value

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if self.encoding == "pieces" and self.rules != "king-capture":
            raise ValueError("encoding=pieces needs rules=king-capture")
        if self.fen is not None and self.starts:
            raise ValueError("Give fen or starts, not both")
        for start in self.starts or ():
            if start not in STARTS and "/" not in start:
                raise unknown_name("start", start, STARTS)
        self.start(np.zeros(1, np.int64))  # reads every FEN
        return self

    @property
    def logic(self) -> Rules:
        return RULES

    @property
    def action_count(self) -> int:
        return (
            planes.ACTIONS
            if self.encoding == "planes"
            else piece_lists.action_count(self.extra_queens)
        )

    @property
    def most_legal(self) -> int:
        return MAX_MOVES

    @property
    def observation_space(self) -> Box:
        if self.encoding == "pieces":
            return Box(-1, 7, (piece_lists.observation_size(self.extra_queens),), np.int8)
        highest = np.ones((8, 8, planes.PLANES), np.int8)
        highest[..., planes.CLOCK_PLANE] = layout.FIFTY_MOVES
        return Box(0, highest, dtype=np.int8)

    @property
    def action_cells(self) -> Ints | None:
        return planes.ACTION_CELLS if self.encoding == "planes" else None

    @property
    def opening_steps(self) -> int:
        return 4 if self.fen is None else 0  # a position that the user set is played as it is

    def __hash__(self) -> int:
        return hash(self.fen)

    def start(self, seeds: Ints) -> Ints:
        states, cumulative_probs = _start_states(self)
        if len(states) == 1:
            return states
        picks: Ints = cumulative_probs.searchsorted(derive(seeds, START_SALT) / MAX_SEED)
        return states[picks]

    def action_name(self, state: Ints, action: int) -> str:
        """Return the move in UCI notation, or the null move "0000" if it leaves the board."""
        move = action_to_move(state, action)
        if move == NONE:
            return "0000"
        source, target, promotion = unpack_move(move)
        return SQUARES[source] + SQUARES[target] + (LETTERS[promotion].lower() if promotion else "")

    def fen_of(self, state: Ints) -> str:
        """Return the FEN of the position."""
        return write_fen(state)

    def text(self, state: Ints) -> str:
        ranks = [f"{8 - row} {' '.join(rank)}" for row, rank in enumerate(ranks_of(state))]
        return "\n".join([*ranks, "  a b c d e f g h", write_fen(state)])

    def tiles(self, state: Ints) -> list[list[Tile]]:
        return [
            [
                Tile(
                    SQUARE_COLOURS[(row + file) % 2],
                    GLYPHS[c.lower()],
                    INK if c.islower() else "white",
                )
                for file, c in enumerate(rank)
            ]
            for row, rank in enumerate(ranks_of(state))
        ]


@functools.lru_cache(maxsize=32)
def _start_states(game: Chess) -> tuple[Ints, Floats]:
    """Return the state of each start position, and their cumulative probabilities."""
    weights = dict(sorted((game.starts or {"standard": 1.0}).items()))
    fens = [STARTS.get(start, start) for start in weights] if game.fen is None else [game.fen]
    states = np.zeros((len(fens), layout.STATE_SIZE), np.int64)
    for state, fen in zip(states, fens, strict=True):
        state[:POSITION_SIZE] = read_fen(fen, game.rules == "king-capture")
        state[layout.MAX_PLIES] = game.max_plies or layout.NO_LIMIT
        attempts = game.max_attempts if game.invalid == "penalise" else layout.NO_LIMIT
        state[layout.ATTEMPTS_LEFT : layout.ATTEMPTS_LEFT + 2] = attempts
        shaping.store_rewards(state, game.shaping)
        if game.encoding == "pieces":
            piece_lists.assign(state, game.extra_queens)
    totals = np.cumsum(list(weights.values()))
    return states, totals / totals[-1]
