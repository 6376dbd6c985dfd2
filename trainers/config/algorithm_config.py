"""RLlib's `AlgorithmConfig` for our algorithms: the settings of a YAML config, spelled in Python.

Each setting is an attribute, under RLlib's name if RLlib has one. `to_settings` reads them. Any
other attribute of RLlib's that differs from its default is refused, so none is ever ignored.
"""

import os
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import torch
from gymnasium.spaces import Discrete
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.utils import force_list

from sparring.core.errors import InputError, unknown_name
from sparring.envs.game import Game
from sparring.envs.registry import game_spec
from sparring.trainers.config.files import read_config, read_overrides
from sparring.trainers.config.schema import SECTIONS, Values, resolve
from sparring.trainers.config.settings import Settings
from sparring.trainers.learning.module import MaskedModule

NOMINAL_STEPS = 1_000_000  # the length of a default schedule, in a run that has no budget

RUN_SETTINGS = (
    *("steps", "time", "phases", "synchronous", "sample"),
    *("mask_actions", "init_from", "exploit", "bf16", "timeout"),
)
"""The settings outside the algorithm's section that `training` takes, under their own names."""
TOP_LEVEL = {
    "num_envs_per_env_runner": "games_per_runner",
    "num_env_runners": "workers",
    "num_gpus_per_env_runner": "gpus_per_runner",
    "num_learners": "num_learners",
    "seed": "seed",
} | {name: name for name in RUN_SETTINGS}
LEAGUE_SECTIONS = ("self_play", "exploiters", "rating")
FIXED_MODEL_CONFIG = {"fcnet_activation": "relu", "vf_share_layers": True}

CALLBACKS = (
    "on_algorithm_init",
    "on_train_result",
    "on_evaluate_start",
    "on_evaluate_end",
    "on_checkpoint_loaded",
    "on_env_runners_recreated",
)
"""The callbacks that fire. The others need an episode object or an environment for each game."""
ALSO_HONOURED = {
    *(f"callbacks_{name}" for name in CALLBACKS),
    *(f"{section}_config" for section in LEAGUE_SECTIONS),
    *("callbacks", "env", "env_config", "_model_config", "log_level"),
    *("_train_batch_size_per_learner", "num_gpus_per_learner", "num_cpus_per_learner"),
    *("num_cpus_per_env_runner", "custom_resources_per_env_runner", "num_cpus_for_main_process"),
    *("custom_resources_for_main_process", "placement_strategy", "log_sys_usage"),
    *("evaluation_interval", "evaluation_duration", "evaluation_config"),
    *("min_time_s_per_iteration", "min_sample_timesteps_per_iteration"),
    *("min_train_timesteps_per_iteration", "metrics_num_episodes_for_smoothing"),
    *("max_num_env_runner_restarts", "env_runner_health_probe_timeout_s"),
}
"""The keys of `to_dict` that are no setting of ours, and are honoured all the same."""


class SelfPlayConfig(AlgorithmConfig):
    """The base of each algorithm's config."""

    algorithm: ClassVar[str]
    """The algorithm's name in the registry."""
    rllib_names: ClassVar[dict[str, str]] = {
        "learning_rate": "lr",
        "batch_size": "train_batch_size",
        "max_grad_norm": "grad_clip",
        "epochs": "num_epochs",
    }
    """RLlib's name for each hyperparameter whose name in a YAML config differs."""
    fixed: ClassVar[dict[str, Any]] = {}
    """Settings of RLlib's own algorithm, each with the only value that this one has."""

    # Only the copy that runners and learners get has these two.
    game: Game
    settings: Settings

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class=algo_class)
        for name, key in TOP_LEVEL.items():
            setattr(self, name, Settings.model_fields[key].default)
        for name, key in self._hyperparameters().items():
            setattr(self, name, SECTIONS[self.algorithm].model_fields[key].get_default())
        for name, value in self.fixed.items():
            setattr(self, name, value)
        for section in LEAGUE_SECTIONS:
            setattr(self, f"{section}_config", {})
        self.num_env_runners, self.log_sys_usage, self.rollout_fragment_length = 0, False, "auto"
        # A runner starts again at once, and each time. Its group tells when that is in vain.
        self.max_num_env_runner_restarts, self.delay_between_env_runner_restarts_s = -1, 0
        self._dont_auto_sync_env_runner_states = True  # each call names the weights

    def training(self, **settings: Any) -> Self:
        """Set hyperparameters by RLlib's names or by those of a YAML config, and RUN_SETTINGS.

        `steps` and `time` are the budget, which schedules by shares of the run go by.
        """
        ours = {*self._hyperparameters(), *self.fixed, *RUN_SETTINGS}
        for given, value in settings.items():
            name = self.rllib_names.get(given, given)
            if name in ours:
                setattr(self, name, value)
                continue
            try:
                super().training(**{name: value})  # which `validate` may yet refuse
            except TypeError:
                raise unknown_name(f"setting of {self.algorithm}", given, sorted(ours)) from None
        return self

    def self_play(self, **settings: Any) -> Self:
        """Set the keys of a YAML config's `self_play`: snapshots, matchmaking and baselines."""
        self.self_play_config: Values = self.self_play_config | settings
        return self

    def exploiters(self, **settings: Any) -> Self:
        """Set the keys of a YAML config's `exploiters`."""
        self.exploiters_config: Values = self.exploiters_config | settings
        return self

    def rating(self, **settings: Any) -> Self:
        """Set the keys of a YAML config's `rating`, which say how snapshots are rated."""
        self.rating_config: Values = self.rating_config | settings
        return self

    @classmethod
    def from_yaml(
        cls, config: str | os.PathLike[str], overrides: Iterable[str] | Mapping[str, Any] = ()
    ) -> Self:
        """Return a shipped config or a YAML file, with overrides as `sparring train` takes them."""
        return cls.from_settings(resolve(read_config(str(config)) | read_overrides(overrides)))

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Return the config of these settings. Unless they say otherwise, there is no worker."""
        if settings.algorithm != cls.algorithm:
            raise InputError(f"The config is for {settings.algorithm}, and not for {cls.__name__}.")
        config, values = cls(), settings.model_dump()
        for name, key in TOP_LEVEL.items():
            setattr(config, name, values[key])
        for name, key in cls._hyperparameters().items():
            setattr(config, name, values[cls.algorithm][key])
        for section in LEAGUE_SECTIONS:
            setattr(config, f"{section}_config", values[section])
        if settings.num_learners > 1:
            config.minibatch_size /= settings.num_learners
        finds_gpu = settings.device == "auto" and torch.cuda.is_available()
        config.num_gpus_per_learner = int(settings.device == "cuda" or finds_gpu)
        config.num_env_runners = settings.workers or 0
        config.environment(settings.game).rl_module(model_config=values["network"])
        return config

    def to_settings(self) -> Settings:
        """Return the validated settings of the YAML config that says the same."""
        if self.env is None:
            raise InputError('The config has no game. Name one, as in .environment("forest").')
        values: Values = {key: getattr(self, name) for name, key in TOP_LEVEL.items()}
        values |= {
            "algorithm": self.algorithm,
            "game": game_spec(self.env, self.env_config),
            "seed": self.seed or 0,
            "device": "cuda" if self.num_gpus_per_learner else "cpu",
            "network": self.network_settings(),
            self.algorithm: self._section(),
            **{section: getattr(self, f"{section}_config") for section in LEAGUE_SECTIONS},
        }
        settings = resolve(values)
        if settings.has_end:
            return settings
        values[self.algorithm] |= self._schedules_without_budget(settings)
        return resolve(values)

    def validate(self) -> None:
        """Refuse a bad setting, and any of RLlib's that cannot be honoured."""
        if not self._validate_config:
            return
        honoured = {*ALSO_HONOURED, *TOP_LEVEL, *self._hyperparameters(), "lambda"}
        # Tune hands a config on as a dictionary or as JSON, which changes the form of defaults.
        defaults = type(self)().to_dict()
        relayed = type(self)().update_from_dict(dict(defaults)).to_dict()
        for name, value in self.to_dict().items():
            if name in honoured or name.startswith("__"):  # Tune adds a few, about the trial
                continue
            if name not in defaults:
                known = sorted({*self._hyperparameters(), *TOP_LEVEL})
                raise unknown_name(f"setting of {self.algorithm}", name, known)
            if _as_lists(value) not in map(_as_lists, (defaults[name], relayed[name])):
                raise self._refusal(name, value)
        self._check_evaluation()
        self._check_callbacks()
        self.to_settings()

    def get_evaluation_config_object(self) -> Self:
        """Return this config without runners, since `evaluate` plays in the algorithm's process."""
        config: Self = self.copy(copy_frozen=False)
        config.num_env_runners, config.in_evaluation, config._validate_config = 0, True, False
        return config

    def without_iteration_minimums(self) -> Self:
        """Return a copy under which an iteration ends after its present training step."""
        config: Self = self.copy(copy_frozen=False)
        config.min_time_s_per_iteration = None
        config.min_sample_timesteps_per_iteration = config.min_train_timesteps_per_iteration = 0
        return config

    def for_workers(self, game: Game, settings: Settings, runner_class: type) -> Self:
        """Return the copy from which RLlib builds runners and learners."""
        config: Self = self.copy(copy_frozen=False)
        config.game, config.settings, config.env_runner_cls = game, settings, runner_class
        config.observation_space = game.observation_space
        config.action_space = Discrete(game.action_count)
        config.seed, config._validate_config = None, False  # see `seed_process`
        return config

    def build_learner_connector(self, *args: Any, **kwargs: Any) -> None:
        """Build none, since batches arrive ready. RLlib's pipeline takes a second to build."""

    def get_default_learner_class(self) -> Any:
        return self.algo_class.learner_class

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        model = {"game": self.game, "settings": self.settings}
        spaces = self.observation_space, self.action_space
        return RLModuleSpec(MaskedModule, *spaces, model_config=model)

    @classmethod
    def _hyperparameters(cls) -> dict[str, str]:
        """Return the keys of the algorithm's section, by the names of their attributes."""
        return {cls.rllib_names.get(key, key): key for key in SECTIONS[cls.algorithm].model_fields}

    def _section(self) -> Values:
        section = {key: getattr(self, name) for name, key in self._hyperparameters().items()}
        learners = max(self.num_learners, 1)
        if self._train_batch_size_per_learner is not None:
            section["batch_size"] = self._train_batch_size_per_learner * learners
        if self.minibatch_size is None:
            return section | {"minibatch_size": section["batch_size"]}
        if learners > 1:  # RLlib counts each learner's share
            section["minibatch_size"] = round(self.minibatch_size * learners)
        if self.minibatch_size == SECTIONS[self.algorithm]().minibatch_size:  # the default
            section["minibatch_size"] = min(section["minibatch_size"], section["batch_size"])
        return section

    def network_settings(self) -> Values:
        """Return the keys of a YAML config's `network`, from RLlib's `model_config`."""
        given: Any = self._model_config
        if not isinstance(given, Mapping):  # RLlib's DefaultModelConfig, less what is left unset
            unset = vars(type(given)())
            given = {key: value for key, value in vars(given).items() if value != unset[key]}
        network = {"hidden" if key == "fcnet_hiddens" else key: v for key, v in given.items()}
        for key, value in FIXED_MODEL_CONFIG.items():
            if network.pop(key, value) != value:
                raise self._refusal(key, given[key])
        return network

    def _schedules_without_budget(self, settings: Settings) -> Values:
        """Return default schedules by steps. Any other by shares of the run would never move."""
        defaults, by_steps = SECTIONS[self.algorithm](), {}
        for key, schedule in settings.hyperparameters:
            if isinstance(schedule, dict):
                if schedule != getattr(defaults, key):
                    raise InputError(
                        f"The schedule of {key} is by shares of the run, which has no end. Give "
                        ".training(steps=...) or time=..., or a schedule of [[step, value], ...]."
                    )
                by_steps[key] = [(share * NOMINAL_STEPS, v) for share, v in schedule.items()]
        return by_steps

    def _check_evaluation(self) -> None:
        if not (isinstance(self.evaluation_duration, int) and self.evaluation_duration > 0):
            raise self._refusal("evaluation_duration", self.evaluation_duration)
        overrides = self.evaluation_config or {}
        if not (isinstance(overrides, Mapping) and overrides.keys() <= {"explore"}):
            raise InputError("evaluation_config can change only explore. Leave out the rest.")

    def _check_callbacks(self) -> None:
        events = {name for name in dir(RLlibCallback) if name.startswith("on_")} - {*CALLBACKS}
        for callback in force_list(self.callbacks_class):
            kind = callback if isinstance(callback, type) else type(callback())
            for event in sorted(events):
                if getattr(kind, event, None) not in (None, getattr(RLlibCallback, event)):
                    raise self._refusal(f"callbacks_{event}", callback)

    def _refusal(self, name: str, value: object) -> InputError:
        if name.startswith("callbacks_"):
            return InputError(
                f"The callback {name.removeprefix('callbacks_')} would never fire, since runners "
                f"step whole batches of games. These do: {', '.join(CALLBACKS)}."
            )
        return InputError(
            f"{type(self).__name__} cannot honour {name.lstrip('_')}={value!r}. Leave it out."
        )


def _as_lists(value: object) -> object:
    if isinstance(value, dict):
        return {key: _as_lists(item) for key, item in value.items()}
    return [_as_lists(item) for item in value] if isinstance(value, list | tuple) else value
