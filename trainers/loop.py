"""The run loop: train, save, admit a snapshot to the league, and tell MLflow."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean

from sparring.envs.arrays import Array
from sparring.envs.errors import InputError
from sparring.infra.memory import release_freed
from sparring.infra.tracker import Tracker
from sparring.infra.tracking import is_shared
from sparring.league.folders import files_in
from sparring.league.pool.matchmaking import Matchmaker
from sparring.league.pool.snapshots import Pool
from sparring.league.report import write_report
from sparring.league.store import MAIN, Store
from sparring.players.player import Player
from sparring.players.runs import snapshot_path
from sparring.players.snapshot import Snapshot
from sparring.players.trained import SnapshotOptions, player_of
from sparring.trainers import checkpoint
from sparring.trainers.algorithm import SelfPlay
from sparring.trainers.checkpoint import Checkpoint, ExploiterState, weights_in, write_replay
from sparring.trainers.exploiters import Exploiter
from sparring.trainers.phases import Spent
from sparring.trainers.plan import Plan
from sparring.trainers.results import Progress, TrainResult
from sparring.trainers.runner import Learner

LOG_SECONDS = 1.0  # the figures of quicker iterations are averaged into one point of a curve
SAVE_SECONDS = 30.0  # between checkpoints, at most
REPLAY_SECONDS = 600.0  # between copies of the replay, which can be gigabytes


class Loop:
    """Whatever happens, the checkpoint is written first.

    So neither the league nor MLflow ever holds a step that a resume would reach a second time.
    """

    def __init__(
        self, plan: Plan, state: Checkpoint, algorithm: SelfPlay, store: Store, tracker: Tracker
    ) -> None:
        self._plan, self._state, self._algorithm = plan, state, algorithm
        self._store, self._tracker = store, tracker
        self._figures: dict[str, list[float]] = defaultdict(list)
        rivals, settings = list(plan.rivals.values()), plan.settings
        self._pool = Pool(store, settings.rating, rivals, settings.network)
        self._resting: dict[str, Array] = {}
        """The main policy's tensors, while an exploiter has the learner."""
        self._exploiters: list[Exploiter] = []
        pool, self._snapshot_step = self._pool, state.steps
        for role, own in state.exploiters.items():  # a crash may have left one waiting
            if own.finished_at is not None:
                pool.add(self._snapshot(own.finished_at, weights_in(own.tensors)), role)
        pool.add(self._snapshot(state.steps, algorithm.weights()))
        if not state.steps or settings.rating.time_share == 1:
            self._rate(state.steps)
        for role, share in settings.exploiters.by_role.items():
            if share:
                own = state.exploiters.setdefault(role, ExploiterState())
                self._exploiters.append(Exploiter(role, own, settings, pool, self._freeze))
            else:
                state.exploiters.pop(role, None)
        self._admit_exploiters()
        self._matchmaker = Matchmaker(
            settings.self_play, pool, settings.seed, state.swaps, self._freeze
        )
        self._origin = time.monotonic() - state.seconds
        self._began = self._logged = state.steps, state.seconds
        self._progress_at_first = state.clock.progress(settings)
        self._saved = self._saved_replay = state.seconds

    def iterate(self) -> None:
        state, algorithm, settings = self._state, self._algorithm, self._plan.settings
        phase = state.clock.phase
        algorithm.game, baselines, latest_ratio = self._plan.stages[phase]
        self._train_exploiters()
        algorithm.learner = Learner()
        algorithm.lineup = self._matchmaker.lineup(state.steps, baselines, latest_ratio)
        algorithm.progress = state.clock.progress(settings)
        algorithm.train()
        self._check_figures()
        self._matchmaker.record(algorithm.results)
        figures = algorithm.figures | ({"phase": phase} if settings.phases else {})
        state.iterations += 1
        seconds = time.monotonic() - self._origin
        state.clock.advance(Spent(algorithm.steps, algorithm.games, seconds), settings)
        for name, value in figures.items():
            self._figures[f"train/{name}"].append(value)

        if seconds - self._logged[1] >= LOG_SECONDS:
            self._log()
        due = state.steps - self._snapshot_step >= settings.self_play.save_steps
        due |= state.clock.phase != phase
        finished = any(exploiter.finished for exploiter in self._exploiters)
        if due or finished or seconds - self._saved >= SAVE_SECONDS:
            self._save()
            self._admit_exploiters()
            if due:
                self._admit(self._snapshot(state.steps, algorithm.weights()))
                self._snapshot_step = state.steps
            self._mirror()
            release_freed()
        if seconds - self._saved_replay >= REPLAY_SECONDS:
            self._save_replay()

    def progress(self) -> Progress:
        state = self._state
        done = state.clock.progress(self._plan.settings)
        pace = (state.seconds - self._began[1]) / max(done - self._progress_at_first, 1e-9)
        speed = self._speed_since(*self._began)
        return Progress(state.steps, speed, *self._elo_and_score(), done, pace * (1 - done))

    def finish(self) -> TrainResult:
        state, folder = self._state, self._plan.folder
        self._save()
        self._save_replay()
        self._admit(self._snapshot(state.steps, self._algorithm.weights()))
        self._rate(state.steps)
        self._tracker.connect(at_once=True)
        self._save()  # with the time that took
        report = write_report(self._store)
        self._mirror(at_once=True)
        self._tracker.log_artifact(report)
        self._tracker.log_artifact(folder / "config.yaml")
        if not is_shared():  # where the mirror has them all
            self._tracker.log_artifact(snapshot_path(folder, state.steps), "snapshots")
        elo, mean_score = self._elo_and_score()
        return TrainResult(
            run_id=folder.name,
            steps=state.steps,
            games=state.clock.spent.games,
            seconds=state.seconds,
            steps_per_second=state.steps / state.seconds if state.seconds else 0.0,
            snapshots=len(self._pool.steps),
            elo=elo,
            mean_score=mean_score,
            measures=self._store.measures_of(self._store.snapshots()[state.steps].id),
            interrupted=state.clock.progress(self._plan.settings) < 1,
            report=report,
            mlflow_run_id=self._tracker.run_id,
        )

    def _train_exploiters(self) -> None:
        algorithm = self._algorithm
        for exploiter in self._exploiters:
            for _ in exploiter.turns():
                self._resting = self._resting or algorithm.tensors()
                if (score := exploiter.train(algorithm, weights_in(self._resting))) is not None:
                    self._figures[f"train/{exploiter.role.replace(' ', '_')}_score"].append(score)
                self._check_figures()
        if self._resting:
            algorithm.load_tensors(self._resting)
            self._resting = {}

    def _check_figures(self) -> None:
        if not all(map(math.isfinite, self._algorithm.figures.values())):
            settings = self._plan.settings
            rate = "step_size" if settings.network.is_tables else "learning_rate"
            raise InputError(
                f"The loss diverged at step {self._algorithm.steps:,}. The last checkpoint is "
                f"intact: resume with a lower {settings.algorithm}.{rate}."
            )

    def _elo_and_score(self) -> tuple[float | None, float | None]:
        """Of the latest snapshot that is rated."""
        strengths = map(self._pool.strength, reversed(self._pool.main_steps))
        strength = next((figure for figure in strengths if figure is not None), 0.0)
        return (strength, None) if self._plan.game.seats == 2 else (None, strength)

    def _speed_since(self, steps: int, seconds: float) -> float:
        return (self._state.steps - steps) / (self._state.seconds - seconds)

    def _log(self) -> None:
        state = self._state
        if self._figures:
            means = {name: fmean(values) for name, values in self._figures.items()}
            means["train/steps_per_second"] = self._speed_since(*self._logged)
            self._tracker.log_metrics(means, state.steps)
            self._figures.clear()
            self._logged = state.steps, state.seconds

    def _save(self) -> None:
        state = self._state
        state.tensors = {}  # so that two copies of large ones are never held
        state.tensors, state.mlflow_run_id = self._algorithm.tensors(), self._tracker.connect()
        state.write(self._plan.folder)
        self._saved = state.seconds
        self._log()
        self._tracker.flush()

    def _mirror(self, at_once: bool = False) -> None:
        folder, spare = self._plan.folder, (checkpoint.PREVIOUS, checkpoint.REPLAY_FILE)
        self._tracker.mirror(folder, lambda: files_in(folder, spare), self._state.steps, at_once)

    def _save_replay(self) -> None:
        write_replay(self._plan.folder, self._algorithm.memory())
        self._saved_replay = self._state.seconds

    def _snapshot(self, step: int, weights: Mapping[str, Array]) -> Snapshot:
        game, settings = self._plan.game, self._plan.settings
        has_values = settings.algorithm != "dqn" or settings.dqn.dueling
        return Snapshot(
            *(game, settings.network, step, settings.seed, settings.samples(game), weights),
            discount=settings.discount(game) if has_values else None,
            depth=1 if settings.learns_afterstates else None,
            has_policy=settings.learns_a_policy,
            nodes=settings.nnue.nodes if settings.network.is_nnue else None,
        )

    def _freeze(self) -> Player:
        """The main policy as it is now. PPO's draws its moves, as it does when it learns."""
        weights = weights_in(self._resting) or self._algorithm.weights()
        snapshot = self._snapshot(self._state.steps, weights)
        options = SnapshotOptions(sample=self._plan.settings.algorithm == "ppo")
        player = player_of(snapshot, snapshot.game, options)
        player.name = f"the main policy at step {snapshot.step}"
        return player

    def _admit_exploiters(self) -> None:
        for exploiter in self._exploiters:
            if exploiter.finished:
                self._admit(self._snapshot(*exploiter.finished), exploiter.role)
                exploiter.restart()

    def _admit(self, snapshot: Snapshot, role: str = MAIN) -> None:
        """Add it to the pool, and rate it if there is time."""
        pool, state, settings = self._pool, self._state, self._plan.settings
        pool.add(snapshot, role)
        done, share = state.clock.progress(settings), settings.rating.time_share
        if state.rating.allows(share, state.seconds, done, pool.unrated, len(pool)):
            self._rate(snapshot.step, role)
        if settings.self_play.keep:
            pool.thin(settings.self_play.keep, settings.self_play.window)

    def _rate(self, step: int, role: str = MAIN) -> None:
        if self._pool.strength(step) is not None:
            return
        began = time.monotonic()
        figures = self._pool.rate(step)
        self._state.rating.spend(time.monotonic() - began)
        if role != MAIN:  # which must not get into the main policy's curves
            figures = {f"{role.replace(' ', '_')}/elo": figures["league/elo"]}
        self._tracker.log_metrics(figures | {"rating_seconds": self._state.rating.seconds}, step)
        self._tracker.flush()
