"""Playing blocks of games on Ray workers, where a failure of a user's code costs only its game."""

import contextlib
import functools
import logging
import secrets
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from sparring.core.errors import InputError
from sparring.core.user_code.failures import FailureLog
from sparring.core.user_code.loading import UserCodeError
from sparring.core.user_code.watchdog import TIMEOUT, CallId, time_limit, trace_calls
from sparring.envs.wrappers.game import EnvGame
from sparring.infra.errors import ServiceError
from sparring.infra.ray import relay
from sparring.infra.ray.capacity import returning_cores
from sparring.infra.ray.cluster import ray_session, usable_cores
from sparring.infra.ray.workers import RETRIES, run_tasks
from sparring.league.matches.blocks import Block, BlockResult, try_block
from sparring.league.matches.seating import Match
from sparring.league.ratings.notes import join_names
from sparring.players.player import Player
from sparring.players.user_player import PLAYER_ERROR, GuardedPlayer, UserPlayer

MAX_CRASHES = 10  # in one block. Each costs the start of a worker
BROKEN_AFTER = 10  # if this many games begin a match and all fail, the code is taken to be broken
MAX_TIMEOUT = 10**9

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """One block of a match, as it is sent to a worker."""

    number: int
    match: Match
    block: Block
    timeout: float
    deaths: int = 0
    """How many workers have died on it with no call of a user's code to blame."""
    trace: str | None = None
    """The key under which each call of a user's code is recorded in the cluster, if any."""
    crashes: tuple[CallId, ...] = ()
    """The calls of a user's code that crashed a worker, which now fail without being made."""


def runs_users_code(players: Sequence[Player]) -> bool:
    """Return whether their games call an environment or a player of the user's."""
    return any(
        isinstance(p, UserPlayer | GuardedPlayer) or isinstance(p.game, EnvGame) for p in players
    )


def check_timeout(seconds: object) -> float:
    """Return the user's `--timeout` in seconds, or the default for None."""
    if seconds is None:
        return TIMEOUT
    if not (isinstance(seconds, int | float) and 0 < seconds <= MAX_TIMEOUT):
        raise InputError(f"--timeout must be a number of seconds above 0, not {seconds!r}.")
    return float(seconds)


class Scheduler:
    """A scheduler of blocks, which traces a worker's crash to a call of a user's code.

    A block whose worker dies is played again, with every call of a user's code recorded. If it
    dies again, the record names the call. The next attempt fails that call without making it, so
    a crash has the same effect as an exception.
    """

    def __init__(
        self,
        games: int,
        workers: int | None = 0,
        address: str | None = None,
        timeout: float = TIMEOUT,
        beside: bool = False,
    ) -> None:
        """Prepare for matches of `games` games. See `run_tasks` for where they are played."""
        self.left_out = FailureLog("Such games are left out.")
        self.forfeited = FailureLog("It forfeits such games.")
        self._games, self._timeout, self._placement = games, timeout, (workers, address, beside)
        self._is_tracing = self._in_session = False

    def play(
        self, blocks: Iterable[tuple[Match, Block]], players: Sequence[Player]
    ) -> Generator[tuple[Job, BlockResult], None, None]:
        """Yield each block's outcome as it ends. The caller adds its failures to `left_out`."""
        jobs = (
            (Job(number, match, block, self._timeout, trace=self._trace_key()), match)
            for number, (match, block) in enumerate(blocks)
        )
        retry = functools.partial(self._retry, players)
        with (
            # Otherwise the next call would say that it waits for other work.
            returning_cores() if self._in_session else contextlib.nullcontext(),
            contextlib.closing(run_tasks(_play, jobs, players, *self._placement, retry)) as done,
        ):
            for job, block_result in done:
                self._check(job.block, block_result)
                yield job, block_result

    @contextlib.contextmanager
    def session(self) -> Iterator[None]:
        """Let all calls of `play` in the block share one Ray."""
        workers, address, _ = self._placement
        with contextlib.ExitStack() as stack:
            if workers != 0:
                stack.enter_context(ray_session(workers or usable_cores(), address))
                stack.callback(setattr, self, "_in_session", False)
                self._in_session = True
            yield

    def _trace_key(self) -> str | None:
        return secrets.token_hex(16) if self._is_tracing else None

    def _check(self, block: Block, block_result: BlockResult) -> None:
        endings = (record.ending.partition(": ") for record in block_result.records)
        forfeits = [detail for reason, _, detail in endings if reason == PLAYER_ERROR]
        causes = [*block_result.failures.values(), *forfeits]
        if not block.start and len(causes) == block.stop >= min(BROKEN_AFTER, self._games):
            count = f"All of the first {block.stop:,} games" if causes[1:] else "The only game"
            raise UserCodeError(f"{causes[0]} {count} of its match failed.")
        self.forfeited.add(forfeits)

    def _retry(self, players: Sequence[Player], job: Job, crashed: bool) -> Job:
        """Return the job that takes the place of one whose worker was lost."""
        match_players = [players[index] for index in job.match]
        call = relay.kv_pop(job.trace) if job.trace else None
        if call and crashed:
            if len(job.crashes) == MAX_CRASHES:
                raise UserCodeError(f"{call[0]} keeps crashing its worker process.")
            return replace(job, crashes=(*job.crashes, (call[0], call[1])))
        names = join_names([player.name for player in match_players])
        if job.deaths == RETRIES:
            raise ServiceError(
                f"Workers keep dying while they play {names}. Try --workers 0 to see why."
            )
        if not self._is_tracing:
            log.warning("A worker died while it played %s. Those games start again.", names)
        self._is_tracing |= crashed and runs_users_code(match_players)
        return replace(job, deaths=job.deaths + 1, trace=self._trace_key())


def _play(job: Job, *players: Player) -> BlockResult:
    with contextlib.ExitStack() as stack:
        stack.enter_context(time_limit(job.timeout))
        if job.trace:
            stack.enter_context(
                trace_calls(functools.partial(relay.kv_put, job.trace), job.crashes)
            )
        return try_block(job.block, *players)
