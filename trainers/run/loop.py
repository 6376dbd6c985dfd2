"""A run from start to end: build the algorithm, call `train()` until it is done, and report."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import yaml

from sparring.core.storage import write_atomically
from sparring.core.user_code.loading import UserCodeError
from sparring.infra.ray.cluster import usable_cores
from sparring.infra.signals import stop_requests
from sparring.infra.tracking.tracker import Tracker
from sparring.league.analysis.summary import LeagueSummary
from sparring.league.exploitation.measurement import MAX_GAMES, measure
from sparring.league.exploitation.result import Exploitation
from sparring.league.matches.scheduler import Scheduler, runs_users_code
from sparring.league.report import write_report
from sparring.league.store.folders import clear_folder
from sparring.trainers.algorithms.base import SelfPlayAlgorithm
from sparring.trainers.config.plan import Plan
from sparring.trainers.run import tracking
from sparring.trainers.run.bottleneck import BottleneckCallback, bottleneck_of
from sparring.trainers.run.callbacks import CheckpointCallback, MLflowCallback, ProgressCallback
from sparring.trainers.run.checkpoint import FILE, Checkpoint, mlflow_run_of, read_replay
from sparring.trainers.run.resources import Resources
from sparring.trainers.run.results import Progress, TrainResult
from sparring.trainers.run.scaling import ScalingCallback

MEASURING_SHARE, LEAST_MEASURING_SECONDS = 0.2, 3.0  # after training a best response


def run(
    folder: Path,
    plan: Plan,
    resources: Resources,
    checkpoint: Checkpoint,
    on_progress: Callable[[Progress], None],
    tracker: Tracker | None = None,
    pauses: Callable[[], bool] = lambda: False,
) -> TrainResult:
    """Train from the checkpoint until the budget is spent, or a signal or `pauses` says stop."""
    with contextlib.ExitStack() as stack:
        writer = tracker or tracking.open_tracker(folder, plan, checkpoint)
        stop: list[int] = []
        result: TrainResult | None = None
        stack.push(lambda _, error, __: tracking.close(writer, _status(result, error, bool(stop))))

        algorithm = build_algorithm(plan, resources)
        stack.callback(algorithm.stop)
        mlflow = MLflowCallback(writer, checkpoint.clock.spent)
        saver = CheckpointCallback(folder, checkpoint, mlflow)
        _load_or_begin(algorithm, folder, checkpoint, saver, writer)
        # No thread may outlive the lock on the folder, or use the tracker while it is closed.
        for wait in (
            mlflow.uploads.wait,
            saver.writes.wait,
            algorithm.replay_buffer.wait_until_saved,
        ):
            stack.callback(wait)
        algorithm.callbacks += [ScalingCallback()] if resources.can_grow else []
        progress = ProgressCallback(on_progress, algorithm)
        algorithm.callbacks += saver, mlflow, BottleneckCallback(), progress

        stop, first_step = stack.enter_context(stop_requests()), algorithm.steps
        league = algorithm.open_league(folder, take_snapshot=True)
        # A crash may have come between storing a rating and logging it.
        writer.log_if_missing(*league.rating_at_opening)
        with _saving_on_failure(algorithm, saver, mlflow):
            while not (algorithm.is_done or stop or pauses()):
                algorithm.train()
        if algorithm.is_done or not pauses():  # a sweep's stages would each spend seconds drawing
            league.store.annotate_with(plan.game)
        result = _finish(algorithm, saver, mlflow, first_step, stop)
        with stop_requests():  # a callback that stops the run may ask again, with nothing to stop
            progress.report(algorithm)
        return result


def build_algorithm(plan: Plan, resources: Resources) -> SelfPlayAlgorithm:
    """Return the algorithm of a plan, on a Ray that is running and has those resources."""
    settings = plan.settings
    algorithm_class = settings.hyperparameters.algorithm_class(settings)
    config = algorithm_class.config_class.from_settings(settings)
    config.env_runners(num_env_runners=resources.runners)
    if settings.num_learners:  # the driver's own learner takes the GPU of its machine
        config.learners(num_gpus_per_learner=int(resources.gpus > 0))
    algorithm: SelfPlayAlgorithm = algorithm_class(config, plan=plan)
    return algorithm


def _load_or_begin(
    algorithm: SelfPlayAlgorithm,
    folder: Path,
    checkpoint: Checkpoint,
    saver: CheckpointCallback,
    tracker: Tracker,
) -> None:
    if checkpoint.tensors:
        algorithm.resume_from(checkpoint, read_replay(folder))
        checkpoint.tensors = {}  # so that two copies of large ones are never held
    else:
        replaced = mlflow_run_of(folder)
        clear_folder(folder, FILE)  # what --force replaces, now that all else works
        saver.save(algorithm)  # from here on, the folder is a run that can be resumed
        if replaced:
            tracker.replace(replaced)
    config = yaml.safe_dump(algorithm.settings.model_dump(mode="json"), sort_keys=False)
    write_atomically(folder / "config.yaml", config.encode())


@contextlib.contextmanager
def _saving_on_failure(
    algorithm: SelfPlayAlgorithm, saver: CheckpointCallback, mlflow: MLflowCallback
) -> Iterator[None]:
    """If the user's code keeps failing, save before saying so."""
    try:
        yield
    except UserCodeError as error:
        saver.save(algorithm)
        saver.save_replay(algorithm)
        mlflow.mirror_now(algorithm.league.store.folder, algorithm.state.steps)
        raise UserCodeError(
            f"{error}\nThe run is saved at step {algorithm.steps:,}. Once that is mended, repeat "
            "the command with --resume."
        ) from error


def _finish(
    algorithm: SelfPlayAlgorithm,
    saver: CheckpointCallback,
    mlflow: MLflowCallback,
    first_step: int,
    stop: list[int],
) -> TrainResult:
    """Save, rate a final snapshot, write the report, and send it all to MLflow."""
    league, state, store = algorithm.league, algorithm.state, algorithm.league.store
    tracker = mlflow.tracker
    saver.save_replay(algorithm)
    league.settle()
    if league.metrics().get("rated_step") != state.steps:
        saver.save(algorithm)
        league.nominate(main=True)
        league.admit(is_final=True)
    mlflow.uploads.wait()
    tracker.connect(force=True)
    saver.save(algorithm)  # with the time that rating took
    summary = LeagueSummary.of(store)
    verdict, notes = summary.standings.verdict, summary.standings.notes
    if algorithm.settings.exploit is not None:
        found = _measure_attack(algorithm, mlflow, stop)
        verdict, notes = " ".join(found.verdict()), found.notes
    report = write_report(store, summary)
    mlflow.mirror_now(store.folder, state.steps)
    tracking.log_files(tracker, store.folder, state.steps)

    entrant, metrics = store.snapshots()[state.steps], league.metrics()
    final = summary.standings[entrant.name]
    return TrainResult(
        run_id=store.folder.name,
        steps=state.steps,
        games=state.clock.spent.games,
        seconds=state.seconds,
        steps_per_second=state.steps / state.seconds if state.seconds else 0.0,
        snapshots=len(league.pool.steps),
        elo=metrics.get("elo"),
        mean_score=metrics.get("mean_score"),
        measures=store.measures_of(entrant.id),
        interrupted=not algorithm.is_done,
        report=report,
        mlflow_run_id=tracker.run_id,
        low=final.low,
        high=final.high,
        notes=[*notes, *_notes(algorithm, first_step)],
        bottleneck=bottleneck_of(algorithm),
        mean_return=metrics.get("mean_return"),
        return_low=metrics.get("mean_return_low"),
        return_high=metrics.get("mean_return_high"),
        verdict=verdict,
    )


def _measure_attack(
    algorithm: SelfPlayAlgorithm, mlflow: MLflowCallback, stop: list[int]
) -> Exploitation:
    """Measure a best response on fresh games, and record what it gains.

    `stop` gets the signals that ask to stop. A new one ends the games early.
    """
    settings, league, folder = algorithm.settings, algorithm.league, algorithm.league.store.folder
    assert settings.exploit is not None
    target, games = algorithm.plan.fixed_players[settings.exploit], settings.rating.final_games
    seconds = max(MEASURING_SHARE * algorithm.state.seconds, LEAST_MEASURING_SECONDS)
    if not algorithm.is_done:  # someone waits for it to stop
        games, seconds = None, LEAST_MEASURING_SECONDS
    # The runners are idle now. Starting workers in their place pays only where moves are slow.
    is_quick = target.readable and not runs_users_code([target])
    workers = 0 if is_quick else min(len(algorithm.env_runner_group.runners), usable_cores())
    scheduler = Scheduler(games or MAX_GAMES, workers, None, settings.timeout, beside=True)
    signals = len(stop)
    found = measure(league.pool, target, scheduler, games, seconds, lambda: len(stop) > signals)
    found.write(folder)
    league.pool.write_index(best=found.attacker_step)
    mlflow.tracker.log_metrics(found.metrics(), found.steps)
    mlflow.commit(found.steps)
    return found


def _notes(algorithm: SelfPlayAlgorithm, first_step: int) -> Iterator[str]:
    """Yield what went wrong in training since this command began."""
    yield from algorithm.failures.notes("Training games that failed and started anew")
    if lost := algorithm.env_runner_group.lost_runners:
        yield f"Times that a runner died or was cut off: {lost:,}."
    if seconds := algorithm.sampler.utilisation.totals["unserved"]:
        yield f"For {seconds:,.0f} s of the run's time, there was no worker to play."
    if algorithm.steps == first_step and algorithm.deadline.has_passed:
        yield (
            "The time ran out before a step could be learned from. Give more, or lower "
            "games_per_runner or the search's simulations or nodes."
        )


def _status(result: TrainResult | None, error: BaseException | None, signalled: bool) -> str:
    """Return MLflow's status. A library may turn a second Ctrl-C into an error of its own."""
    if result:
        return "KILLED" if result.interrupted else "FINISHED"
    return "KILLED" if signalled or isinstance(error, KeyboardInterrupt | SystemExit) else "FAILED"
