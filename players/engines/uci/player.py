"""The `uci:PROGRAM` player, which gets its moves from an external chess engine."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import chess
import chess.engine
from pydantic import Field

from sparring.core.arrays import Ints
from sparring.core.errors import InputError
from sparring.core.options import Options
from sparring.envs.game import Game
from sparring.envs.games.chess.fen import write_fen
from sparring.envs.games.chess.notation import is_standard
from sparring.players.engines.uci.engine import Engine
from sparring.players.player import ForfeitError, Player, Turns
from sparring.players.snapshots.runs import absolute

DEBIAN_GAMES_DIR = "/usr/games"  # where Debian puts engines; not on every user's PATH
DEFAULT_MS = 100
START_SECONDS = 20.0
GRACE_SECONDS = {"tc": 0.25, "ms": 5.0, "untimed": 60.0}
DAY = 86_400
NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")  # a NUL, or a byte of an argument that is not UTF-8


class Limits(Options):
    """The options that Sparring reads itself. All others are passed to the engine."""

    ms: int | None = Field(default=None, ge=1, le=1_000 * DAY)
    nodes: int | None = Field(default=None, ge=1, le=10**15)
    depth: int | None = Field(default=None, ge=1, le=1_000)
    tc: str | None = Field(default=None, pattern=r"^\d{1,6}(\.\d+)?(\+\d{1,4}(\.\d+)?)?$")
    """The time control: the seconds for the game, and after a plus, those added for each move."""
    timeout: float | None = Field(default=None, gt=0, le=DAY)
    """The seconds past its time limit, if it has one, after which the engine forfeits."""
    args: str = ""

    @property
    def clock(self) -> tuple[float, float]:
        """The base time and the increment of `tc`, in seconds."""
        base, _, increment = (self.tc or "0").partition("+")
        return float(base), float(increment or 0)


class UciPlayer(Player):
    """A player backed by a UCI engine, which starts at the first move and after each forfeit."""

    batched = False
    block_games = 2

    def __init__(self, game: Game, program: str, options: Mapping[str, str]) -> None:
        super().__init__(game)
        if not is_standard(game):
            raise InputError(f"A UCI engine plays only standard chess, not {game.spec}.")
        for key, value in options.items():
            if NOT_TEXT.search(value):
                raise InputError(f"The engine option {key} is not valid text: {value!r}.")
        limit_options = {key: value for key, value in options.items() if key in Limits.model_fields}
        self._limits = limits = Limits.read(limit_options, "engine limit")
        if limits.tc and (limits.ms or not limits.clock[0]):
            raise InputError("tc needs some seconds on the clock, as in tc=10+0.1, and no ms.")
        if not (limits.ms or limits.nodes or limits.depth or limits.tc):
            self._limits = limits.model_copy(update={"ms": DEFAULT_MS})
        self.program = _find(program)
        try:
            self._command = [str(self.program), *shlex.split(limits.args)]
            with self.program.open("rb") as file:
                self.checksum = hashlib.file_digest(file, "sha256").hexdigest()
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot run {program}: {error}.") from None
        self._options = {key: value for key, value in options.items() if key not in limit_options}
        self._engine: Engine | None = None
        self._board, self._game_key, self._seconds_left = chess.Board(), object(), 0.0
        self._seed: int | None = None
        try:
            self._start().close()
        except ForfeitError as fault:
            raise InputError(f"{program} does not start as a UCI engine: {fault.detail}.") from None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_engine": None}

    def can_play(self, game: Game) -> bool:
        return is_standard(game)

    def choose(self, turns: Turns) -> Ints:
        moves = []
        for state, seed in zip(turns.states, turns.game_seeds.tolist(), strict=True):
            self._sync_board(chess.Board(write_fen(state)), seed)
            try:
                moves.append(self._search().uci())
            except BaseException:
                self.close(graceful=False)
                raise
        return turns.actions_named(moves)

    def close(self, graceful: bool = True) -> None:
        engine, self._engine, self._seed = self._engine, None, None
        if engine:
            engine.close(graceful)

    def _start(self) -> Engine:
        ready_timeout = max(START_SECONDS, self._limits.timeout or 0)
        return Engine(self._command, self._options, ready_timeout)

    def _sync_board(self, position: chess.Board, seed: int) -> None:
        """Find the move that led here, since an engine needs the history to see repetitions."""
        board, wanted = self._board, position.fen()
        if seed == self._seed:
            vacated = board.occupied & ~position.occupied
            for move in list(board.generate_legal_moves(vacated)):
                board.push(move)
                if board.fen() == wanted:
                    return
                board.pop()
        self._board, self._seed, self._game_key = position, seed, object()
        self._seconds_left = self._limits.clock[0]

    def _search(self) -> chess.Move:
        """Ask the engine for a move in the current position, and update its clock."""
        self._engine = engine = self._engine or self._start()
        limits, increment = self._limits, self._limits.clock[1]
        limit = chess.engine.Limit(nodes=limits.nodes, depth=limits.depth)
        kind, seconds = "untimed", 0.0
        if limits.ms:
            kind = "ms"
            limit.time = seconds = limits.ms / 1_000
        elif limits.tc:  # it cannot know the other side's clock, if that has one at all
            kind = "tc"
            seconds = self._seconds_left  # below 0 once it has used some of its grace
            limit.white_clock = limit.black_clock = max(seconds, 0.001)
            limit.white_inc = limit.black_inc = increment
        deadline = seconds + (limits.timeout or GRACE_SECONDS[kind])
        move, spent = engine.move(self._board, limit, self._game_key, deadline)
        self._seconds_left = seconds - spent + increment
        self._board.push(move)
        return move


def find_program(program: str) -> str | None:
    """Return the program's path, looking on PATH and where Debian installs engines, or None."""
    return shutil.which(program, path=os.pathsep.join([*os.get_exec_path(), DEBIAN_GAMES_DIR]))


def _find(program: str) -> Path:
    if not (found := find_program(str(absolute(program)) if "/" in program else program)):
        raise InputError(
            f"There is no program {program!r} to run. Give an executable's name or path, as in "
            "uci:stockfish or uci:./engine."
        )
    return Path(found).absolute()
