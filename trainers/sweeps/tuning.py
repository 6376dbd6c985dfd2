"""Running a sweep's trials under Ray Tune, whose schedulers stop some early or perturb them."""

import contextlib
import functools
import logging
import math
import tempfile
import time
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from ray import tune
from ray.train._internal.checkpoint_manager import _TrainingResult
from ray.tune import schedulers
from ray.tune.search.basic_variant import BasicVariantGenerator

from sparring.infra.ray import relay
from sparring.infra.ray.cluster import environment
from sparring.infra.ray.mailbox import Mailbox
from sparring.infra.ray.workers import limit_to_one_thread
from sparring.league.sweeps.record import Design, Trial
from sparring.league.sweeps.space import Domain
from sparring.trainers.config.schema import Values
from sparring.trainers.sweeps.coordinator import ATTEMPTS, Coordinator, Report
from sparring.trainers.sweeps.design import made_valid
from sparring.trainers.sweeps.stage import StageJob, run_stage

PROGRESS_SECONDS = 1.0
RUN_ID, STAGE, TIME, SCORE = "run_id", "stage", "budget", "score"  # keys of configs and results
QUIET = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # the record is what a resume reads
    "RAY_AIR_NEW_OUTPUT": "0",  # which prints a heading however quiet it is told to be
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
}


class TrialTrainable(tune.Trainable):
    """A trial, of which each step is one stage. Its state is its run's folder, on the driver."""

    def setup(
        self, config: Values, mailbox: Mailbox, design: Design, first: dict[str, int]
    ) -> None:
        """`first` has the stage with which each trial begins here, by its run's id."""
        limit_to_one_thread()
        relay.forward_warnings()
        self._mailbox, self._design, self._first = mailbox, design, first
        self.reset_config(config)

    def reset_config(self, config: Values) -> bool:
        self._stage, self._donor = self._first[self.trial_name], None
        self._next_call = 0.0
        return True

    def step(self) -> Values:
        run_id, number, design = self.trial_name, self._stage, self._design
        overrides = _overrides(design, self.config)
        report = self._mailbox.call("begin_stage", run_id, number, overrides, self._donor)
        while isinstance(report, StageJob):
            outcome = run_stage(report, self._should_stop)
            report = self._mailbox.call("end_stage", run_id, number, outcome)
        self._stage, self._donor = number + 1, None
        return _result(design, run_id, report, min(self._first.values()))

    def save(self, checkpoint_dir: str | None = None) -> _TrainingResult:
        """Only name the run. Tune's own checkpoints are pickled, and need a shared disk."""
        last = {RUN_ID: self.trial_name, STAGE: self._stage - 1}
        return _TrainingResult(tune.Checkpoint(f"/{self.trial_name}/{self._stage}"), last)

    def restore(self, saved: _TrainingResult) -> None:
        """Go on after a stage of this trial, or in population-based training, of a better one."""
        self._stage, source = saved.metrics[STAGE] + 1, saved.metrics[RUN_ID]
        self._donor = None if source == self.trial_name else source

    def _should_stop(self, done: float) -> bool:
        if time.monotonic() < self._next_call:
            return False
        self._next_call = time.monotonic() + PROGRESS_SECONDS
        return bool(self._mailbox.call("note_progress", self.trial_name, done))


class _Server(tune.Callback, tune.Stopper):
    """Lets the coordinator answer the trials between the steps of Tune's loop, and end it."""

    def __init__(self, coordinator: Coordinator, mailbox: Mailbox) -> None:
        self._coordinator, self._mailbox = coordinator, mailbox
        self.error: BaseException | None = None

    def __getstate__(self) -> Values:
        return {}  # Tune pickles its callbacks, for a restore that is never made

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        if self.error is None:
            with self._ending_on_error():
                self._mailbox.serve(self._coordinator)

    def on_trial_complete(self, *_: Any, trial: Any, **__: Any) -> None:
        coordinator, result = self._coordinator, trial.last_result
        if not (self.error or coordinator.is_stopping or math.isnan(result.get(SCORE, math.nan))):
            with self._ending_on_error():
                coordinator.end(coordinator.record[str(trial)], "stopped")

    def on_trial_error(self, *_: Any, trial: Any, **__: Any) -> None:
        if self.error is None:
            cause = str(trial.get_error()).strip().splitlines()[-1]
            with self._ending_on_error():
                self._coordinator.end(self._coordinator.record[str(trial)], "failed", cause)

    def __call__(self, *_: Any) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.error is not None or self._coordinator.has_stopped

    @contextlib.contextmanager
    def _ending_on_error(self) -> Iterator[None]:
        """Keep an error until Tune has ended its trials, which it would not if it saw one."""
        try:
            yield
        except BaseException as error:
            self.error = error
            self._mailbox.close()


def run_trials(
    coordinator: Coordinator, trials: Sequence[Trial], resources: Any, at_once: int | None
) -> None:
    """Run these trials or controls to their ends, or until the coordinator stops.

    `resources` are the bundles of one trial, and `at_once` limits the trials that train at a time.
    """
    if not trials or coordinator.is_stopping:
        return
    design = coordinator.design
    if trials[0] in coordinator.record.controls:
        design = design.model_copy(update={"space": {}, "scheduler": "none", "stages": 1})
    first = {trial.run_id: len(trial.stages) + 1 for trial in trials}
    if design.scheduler == "pbt":  # which compares trials at the same stage
        first, at_once = dict.fromkeys(first, min(first.values())), None
    configs = [{RUN_ID: trial.run_id, **_config(design, trial)} for trial in trials]
    mailbox = Mailbox()
    server = _Server(coordinator, mailbox)
    trainable = tune.with_parameters(TrialTrainable, mailbox=mailbox, design=design, first=first)
    with contextlib.closing(mailbox), _quietly(), tempfile.TemporaryDirectory() as storage:
        tune.Tuner(
            tune.with_resources(trainable, tune.PlacementGroupFactory(resources)),
            param_space=dict.fromkeys(configs[0], tune.choice([None])),
            tune_config=tune.TuneConfig(
                search_alg=BasicVariantGenerator(configs, max_concurrent=at_once or 0),
                scheduler=_scheduler(coordinator, design),
                num_samples=len(configs),
                reuse_actors=True,
                trial_name_creator=lambda trial: trial.config[RUN_ID],
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=storage,
                failure_config=tune.FailureConfig(max_failures=ATTEMPTS * design.stages),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                callbacks=[server],
                stop=server,
                verbose=0,
            ),
        ).fit()
    if server.error:
        raise server.error


def _scheduler(coordinator: Coordinator, design: Design) -> Any:
    common = {"time_attr": TIME, "metric": SCORE, "mode": "max"}
    if design.scheduler == "pbt":
        mutations = {key: _mutation(domain) for key, domain in design.space.items()}
        return schedulers.PopulationBasedTraining(
            **common,
            perturbation_interval=1,
            hyperparam_mutations=mutations,
            custom_explore_fn=functools.partial(_after_perturbing, design),
            synch=True,
            log_config=False,
        )
    if design.scheduler == "none":
        return schedulers.FIFOScheduler()
    asha = schedulers.ASHAScheduler(**common, max_t=2 ** (design.stages - 1), reduction_factor=2)
    for trial in coordinator.record.trials:  # the rungs as they were before a resume
        earlier = SimpleNamespace(trial_id=trial.run_id)
        asha.on_trial_add(None, earlier)
        for number, stage in enumerate(trial.stages, 1):
            report = Report(number, coordinator.record.sign * stage.score, False)
            asha.on_trial_result(None, earlier, _result(design, trial.run_id, report, 1))
    return asha


def _result(design: Design, run_id: str, report: Report, first_stage: int) -> Values:
    """Return Tune's result. ASHA goes by the budget spent, and PBT by the stages that it saw."""
    spent = (
        2 ** (report.stage - 1) if design.scheduler == "asha" else report.stage - first_stage + 1
    )
    score = math.nan if report.score is None else report.score
    return {RUN_ID: run_id, STAGE: report.stage, TIME: spent, SCORE: score, "done": report.is_over}


def _after_perturbing(design: Design, config: Values) -> Values:
    return config | _config_of(design, made_valid(design, _overrides(design, config)))


def _mutation(domain: Domain) -> Any:
    if domain.is_list:
        return list(range(len(domain.values)))
    return getattr(tune, domain.kind)(*domain.values)


def _config(design: Design, trial: Trial) -> Values:
    return _config_of(design, trial.begun.overrides if trial.begun else trial.last_overrides)


def _config_of(design: Design, overrides: Values) -> Values:
    """Return the settings as Tune holds them, with an index for each value of a list."""
    return {
        key: domain.values.index(overrides[key]) if domain.is_list else overrides[key]
        for key, domain in design.space.items()
    }


def _overrides(design: Design, config: Values) -> Values:
    """Return the settings of Tune's config, within their ranges."""
    return {
        key: domain.values[config[key]] if domain.is_list else domain.nearest(config[key])
        for key, domain in design.space.items()
    }


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Drop Tune's own messages, which speak of its storage and of trials that it retries."""
    loggers = [logging.getLogger(name) for name in ("ray.tune", "ray.air", "ray.train")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        with environment(QUIET), relay.log_worker_warnings():
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
