"""What must be settled before RLlib's constructor runs: the config, the plan and Ray."""

import atexit
import contextlib
import logging
import os
import secrets
from collections.abc import Mapping
from typing import Any

import ray
import torch
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig

from sparring.core.errors import InputError
from sparring.infra.ray import capacity
from sparring.infra.ray.cluster import ray_session, usable_cores
from sparring.trainers.config.algorithm_config import SelfPlayConfig
from sparring.trainers.config.plan import Plan

_own_ray = contextlib.ExitStack()


def as_config(
    default: SelfPlayConfig, given: AlgorithmConfig | Mapping[str, Any] | None, env: Any
) -> SelfPlayConfig:
    """Return a `SelfPlayConfig`, from any of the forms in which RLlib and Tune hand one on."""
    config: SelfPlayConfig = default
    if isinstance(given, SelfPlayConfig) and given.algorithm == default.algorithm:
        config = given.copy(copy_frozen=False)
    elif isinstance(given, AlgorithmConfig):
        raise TypeError(f"The config must be a {type(default).__name__}.")
    elif given and "class" in given:  # a checkpoint's
        config = default.from_state(dict(given))
        delattr(config, "class")  # which RLlib takes for one more setting
    else:
        config.update_from_dict(dict(given or {}))
    if env is not None:
        config.environment(env)
    if config.seed is None:
        config.seed = secrets.randbits(31)
    return config


def plan_of(config: SelfPlayConfig) -> Plan:
    """Check the config, and look up all that it names. Under Tune, paths are the script's."""
    with contextlib.chdir(os.environ.get("TUNE_ORIG_WORKING_DIR", ".")):
        config.validate()
        return Plan.of(config.to_settings(), None, {}).with_initial_weights()


def ensure_ray(config: SelfPlayConfig) -> None:
    """Start a local Ray for the rest of the process, unless one is running, and check its size.

    RLlib would start one with Ray's defaults, which listen on the LAN and query cloud metadata.
    """
    runners, learners = config.num_env_runners, config.num_learners
    if not ray.is_initialized():
        _own_ray.close()  # one that the caller has shut down
        _own_ray.enter_context(ray_session(max(usable_cores(), runners + learners)))
        atexit.register(_own_ray.close)
    if ray.util.get_current_placement_group() is None:
        gpus = learners * bool(config.num_gpus_per_learner)
        cores = round(runners * config.num_cpus_per_env_runner)
        runner_gpus = capacity.gpus_for(runners, config.num_gpus_per_env_runner)
        capacity.require(cores, learners, gpus, worker_gpus=runner_gpus)
    if config.num_gpus_per_env_runner and not (runners or torch.cuda.is_available()):
        raise InputError("num_gpus_per_env_runner is set, but torch finds no GPU. Leave it out.")


def quieten_rllib(log_level: str) -> None:
    """Drop RLlib's warnings about its own deprecated internals, unless a level is asked for."""
    level = "ERROR" if log_level == "WARN" else log_level
    for name in ("ray.rllib", "ray._common.deprecation"):
        logging.getLogger(name).setLevel(level)
    # The runner group says in one line what this logger says in thirty.
    logging.getLogger("ray.rllib.utils.actor_manager").disabled = level == "ERROR"
