"""An algorithm's league: the pool of its snapshots, their ratings, and whom each policy meets."""

import contextlib
import hashlib
import json
import sqlite3
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

from sparring.core.errors import InputError
from sparring.envs.game import Game
from sparring.infra.tracking.mirror import is_safe_name
from sparring.league.analysis.league_fit import keeps_returns
from sparring.league.matches.scheduler import Scheduler, runs_users_code
from sparring.league.pool.matchmaking import Matchmaker
from sparring.league.pool.snapshots import SnapshotPool
from sparring.league.store.database import FILE, MAIN, Store
from sparring.league.store.folders import files_in
from sparring.players.player import Player
from sparring.players.snapshots.loading import SnapshotOptions, player_of
from sparring.trainers.config.plan import Plan
from sparring.trainers.config.schedule import Elapsed
from sparring.trainers.config.schema import as_values
from sparring.trainers.config.settings import INCIDENTAL
from sparring.trainers.rollout import deadline
from sparring.trainers.rollout.request import SampleRequest
from sparring.trainers.self_play.background_rating import BackgroundRating, TimedResult, play_timed
from sparring.trainers.self_play.exploiters import Exploiter
from sparring.trainers.self_play.state import NETWORK, ExploiterState, Tensors, TrainingState, under


class Candidate(NamedTuple):
    """A snapshot that waits to join the pool."""

    step: int
    weights: Tensors
    role: str


class League:
    """A snapshot is nominated, joins the pool once any checkpoint of it is written, and is rated.

    In an asynchronous run, training goes on in between, and `update` moves it along.
    """

    def __init__(
        self,
        plan: Plan,
        state: TrainingState,
        folder: Path,
        main_weights: Callable[[], Tensors],
        on_rated: Callable[[int, dict[str, float]], None],
        has_workers: Callable[[], bool],
    ) -> None:
        """Open the league in `folder`, or begin one. It keeps `state` up to date.

        `main_weights` returns a copy of the main policy's. `on_rated` gets the step and the metrics
        of each snapshot that is rated. Call `start` next.
        """
        self._plan, self._state, settings = plan, state, plan.settings
        self._main_weights, self._on_rated, self._has_workers = main_weights, on_rated, has_workers
        self.store = _open_store(plan, folder)
        # A crash of the user's code must not end the driver, in a run that has other processes.
        players = list(plan.fixed_players.values())
        apart = has_workers() and runs_users_code(players)
        scheduler = Scheduler(
            settings.rating.games, int(apart), None, settings.timeout, beside=True
        )
        self.pool = SnapshotPool(self.store, settings.rating, players, settings.network, scheduler)
        self.rating_at_opening = self._newest_rating()
        """The newest that was stored then, by the names that `on_rated` gets, and its step."""
        self.exploiters: list[Exploiter] = []
        self.checkpoint: Future[None] | None = None
        """The writing of a checkpoint, for which the candidates wait. A callback sets it."""
        self._candidates: list[Candidate] = []
        self._rating = BackgroundRating(self.pool.rating_games)

    def start(self, take_snapshot: bool) -> None:
        """Begin matchmaking, with the main policy in the pool if asked or if none of it is."""
        pool, state, settings = self.pool, self._state, self._plan.settings
        for role, exploiter in state.exploiters.items():  # a crash may have left one waiting
            if exploiter.finished_at is not None:
                weights = under(NETWORK, exploiter.tensors)
                pool.add(self._plan.snapshot(exploiter.finished_at, weights), role)
        if take_snapshot or not pool.main_steps:
            pool.add(self._plan.snapshot(state.steps, self._main_weights()))
            if not state.steps or settings.rating.time_share == 1:
                for step in pool.steps[len(pool.steps) - pool.num_unrated :]:  # after a crash, more
                    self._rate(step)
        for role, share in settings.exploiters.by_role.items():
            if share:
                exploiter = state.exploiters.setdefault(role, ExploiterState())
                self.exploiters.append(Exploiter(role, exploiter, settings, pool, self._freeze))
            else:
                state.exploiters.pop(role, None)
        self.nominate(main=False)
        self.admit()
        self.matchmaker = Matchmaker(
            settings.self_play, pool, settings.seed, state.swaps, self._freeze
        )

    def main_request(self) -> SampleRequest:
        """Return the game and the opponents of the main policy's next batch."""
        state = self._state
        game, baselines, latest_ratio = self._plan.phases[state.clock.phase]
        lineup = self.matchmaker.opponents(state.steps, baselines, latest_ratio)
        elapsed = Elapsed(state.clock.progress(self._plan.settings), state.steps)
        return SampleRequest(game, lineup, elapsed)

    @property
    def snapshot_is_due(self) -> bool:
        waiting = (candidate.step for candidate in self._candidates if candidate.role == MAIN)
        since = self._state.steps - max(waiting, default=self.pool.main_steps[-1])
        return since >= self._plan.settings.self_play.save_steps

    @property
    def exploiter_is_due(self) -> bool:
        return not self._candidates and any(exploiter.finished for exploiter in self.exploiters)

    def nominate(self, main: bool) -> None:
        """Make candidates of the exploiters that have finished, and if asked, the main policy."""
        self.admit()
        self._candidates = [Candidate(*e.finished, e.role) for e in self.exploiters if e.finished]
        if main:
            self._candidates.append(Candidate(self._state.steps, self._main_weights(), MAIN))

    def update(self) -> None:
        """Record a rating that has ended, and admit candidates that are saved. It never waits."""
        self._record(self._rating.take_result(wait=False))
        if not self.checkpoint or self.checkpoint.done():
            self.admit()

    def admit(self, is_final: bool = False) -> None:
        """Wait for the checkpoint, and add the candidates. They are rated if there is time.

        A final snapshot is always rated, and then no rating is left in progress.
        """
        checkpoint, self.checkpoint = self.checkpoint, None
        candidates, self._candidates = self._candidates, []
        if checkpoint:
            checkpoint.result()
        for candidate in candidates:
            self._admit(candidate, is_final)
        if is_final:
            self._rate(self._state.steps)

    def settle(self) -> None:
        """Wait until every candidate is in the pool, and no rating is in progress."""
        self.admit()
        self._record(self._rating.take_result(wait=True))

    def metrics(self) -> dict[str, float]:
        """Return the size of the pool, and the rating of the latest main snapshot that has one."""
        metrics: dict[str, float] = {"num_snapshots": len(self.pool.steps)}
        for step in reversed(self.pool.main_steps):
            if rating := self.pool.metrics(step):
                return metrics | rating | {"rated_step": step}
        return metrics

    def files(self) -> dict[str, bytes]:
        """Return the league's database and snapshots, by their names in its folder."""
        with contextlib.closing(sqlite3.connect(":memory:")) as copy:
            self.store.copy_to(copy)
            database = copy.serialize()
        names = (name for name in files_in(self.store.folder) if name.startswith("snapshots/"))
        return {FILE: database} | {name: (self.store.folder / name).read_bytes() for name in names}

    def close(self) -> None:
        self._rating.close()
        for player in self._plan.fixed_players.values():
            player.close()
        self.store.close()

    def _admit(self, candidate: Candidate, is_final: bool) -> None:
        pool, state, settings = self.pool, self._state, self._plan.settings
        pool.add(self._plan.snapshot(candidate.step, candidate.weights), candidate.role)
        done, share = state.clock.progress(settings), settings.rating.time_share
        is_free = share == 1 or not self._rating.is_busy
        if is_free and state.rating.allows(share, state.seconds, done, pool.num_unrated, len(pool)):
            in_background = settings.is_asynchronous and self._has_workers() and not is_final
            self._rate(candidate.step, in_background)
        self._prune()
        for exploiter in self.exploiters:
            if exploiter.role == candidate.role:
                exploiter.restart()

    def _rate(self, step: int, in_background: bool = False) -> None:
        """Rate a snapshot that has no rating, once any that is being rated has its own."""
        self._record(self._rating.take_result(wait=True))
        if self.pool.strength(step) is not None:
            return
        if in_background:
            self._rating.start(self.pool.rating_job(step))
        else:
            self._record(play_timed(self.pool.rating_games, self.pool.rating_job(step)))

    def _record(self, timed: TimedResult | None) -> None:
        if timed is None:
            return
        began, entrant = deadline.now(), self.store.players()[timed.result.player_id]
        metrics = _of_role(entrant.role, self.pool.record(timed.result))
        self._state.rating.spend(timed.seconds + deadline.now() - began)
        assert entrant.step is not None
        self._on_rated(entrant.step, metrics | {"rating_seconds": self._state.rating.seconds})
        self._prune()

    def _newest_rating(self) -> tuple[dict[str, float], int]:
        for step, entrant in reversed(self.store.snapshots().items()):
            if rating := self.pool.metrics(step):
                metrics = {f"league/{name}": value for name, value in rating.items()}
                return _of_role(entrant.role, metrics), step
        return {}, 0

    def _prune(self) -> None:
        """Thin the pool out, unless a rating may be reading its files."""
        self_play = self._plan.settings.self_play
        if self_play.keep and not self._rating.is_busy:
            self.pool.prune(self_play.keep, self_play.window)

    def _freeze(self) -> Player:
        """Return the main policy as it is now. One that learns on-policy draws its moves."""
        snapshot = self._plan.snapshot(self._state.steps, self._main_weights())
        options = SnapshotOptions(sample=self._plan.settings.hyperparameters.on_policy)
        player = player_of(snapshot, snapshot.game, options)
        player.name = f"the main policy at step {snapshot.step}"
        return player


def write_files(folder: Path, files: Mapping[str, bytes], game: Game) -> None:
    """Fill a new folder with what `League.files` returned, which must be of that game."""
    if not all(map(is_safe_name, files)):
        raise InputError("The checkpoint is damaged: its league has files from outside its folder.")
    (folder / "snapshots").mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    _of_game(Store(folder), game).close()


def _of_role(role: str | None, metrics: dict[str, float]) -> dict[str, float]:
    """Return a rating's metrics. An exploiter's must not get into the main policy's curves."""
    return metrics if role == MAIN else {f"{role}/elo".replace(" ", "_"): metrics["league/elo"]}


def _of_game(store: Store, game: Game) -> Store:
    """Return the store, unless its games were played by other rules."""
    if not game.plays_like(store.game) or game.rules_differ(store.game):
        store.close()
        raise InputError(f"The league is of {store.game.spec}, which {game.spec} is not now.")
    return store


def _open_store(plan: Plan, folder: Path) -> Store:
    settings = plan.settings
    if (folder / FILE).exists():
        store = _of_game(Store(folder), plan.game)
        if settings.rating.rank_by == "return" and store.size()[0] and not keeps_returns(store):
            store.close()
            raise InputError("This run began to rate by wins: leave out rating.rank_by.")
    else:
        folder.mkdir(parents=True, exist_ok=True)
        began = {"kind": "run", "seed": settings.seed, "opening_steps": plan.game.opening_steps}
        if settings.exploit is not None:  # a random opening could be lost by no fault of its target
            began |= {"exploit": settings.exploit, "opening_steps": 0}
        store = Store.create(folder, plan.game, (), **began)
    # Release 0.1 lacked the last three, and its runs must stay seeds of the same config.
    incidental: Any = dict.fromkeys([*INCIDENTAL, "exploit"], True)
    incidental |= {"rating": {"rank_by", "final_games"}}
    essential = json.dumps(settings.model_dump(mode="json", exclude=incidental), sort_keys=True)
    store.change_settings(
        rank_by=settings.rating.rank_by,
        initial_elo=settings.self_play.initial_elo,
        recipe=hashlib.sha256(essential.encode()).hexdigest(),
        config=as_values(settings),
    )
    store.commit()
    return store
