"""The overrides with which RLlib's `Algorithm` works on batched env runners."""

import tempfile
from typing import Any, NoReturn

import ray
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.callbacks.utils import make_callback
from ray.rllib.core import ALL_MODULES
from ray.rllib.utils import force_list
from ray.rllib.utils import metrics as keys
from ray.tune import Trainable

from sparring.core.errors import InputError
from sparring.infra.ray import capacity
from sparring.trainers.algorithms.callbacks import SelfPlayCallback


class BatchedAlgorithm(Algorithm):
    """An `Algorithm` with one policy, no connectors, and a checkpoint that is one whole."""

    config: Any
    env_runner_group: Any

    def __init__(self, config: Any, **kwargs: Any) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="sparring-rllib-")
        super().__init__(config, **kwargs)

    def __repr__(self) -> str:
        """Return the name alone if the config was refused, so that Tune can still say why."""
        return super().__repr__() if self.config else type(self).__name__

    @classmethod
    def default_resource_request(cls, config: Any) -> Any:
        """Return a trial's bundles, or refuse those for which Tune would wait for ever."""
        bundles = super().default_resource_request(config)
        for resource, needed in bundles.required_resources.items() if ray.is_initialized() else ():
            most = max(capacity.cluster_total(resource), capacity.autoscaler_limit(resource))
            if needed > most:
                raise InputError(
                    f"A trial would take {needed:g} {resource}, its own process included, and Ray "
                    f"has {most}. Lower num_env_runners or num_learners."
                )
        return bundles

    def setup(self, config: Any) -> None:
        """Set up callbacks and metrics. RLlib's `setup` would also add connectors and seeding."""
        self.callbacks = [make() for make in force_list(config.callbacks_class)]
        self.evaluation_config = config.get_evaluation_config_object()
        self.env_to_module_connector = self.module_to_env_connector = None
        self._aggregator_actor_manager = self.offline_data = None
        self._set_up_metrics()
        self._result_config = config.to_dict()

    def cleanup(self) -> None:
        super().cleanup()
        self._scratch.cleanup()

    def count_sampled(self, name: str, new: int, total: int) -> None:
        """Update RLlib's counts of steps or episodes, for the iteration and for the lifetime."""
        self.metrics.log_value((keys.ENV_RUNNER_RESULTS, name), new, reduce="sum")
        key = keys.ENV_RUNNER_RESULTS, f"{name}_lifetime"
        uncounted = total - self.metrics.peek(key, default=0)  # after a resume, all of them
        self.metrics.log_value(key, uncounted, reduce="lifetime_sum", with_throughput=False)

    def count_trained(self, steps: int) -> None:
        """Add to RLlib's counts of the steps that have been learned from."""
        key = keys.LEARNER_RESULTS, ALL_MODULES
        self.metrics.log_value((*key, keys.NUM_ENV_STEPS_TRAINED), steps, reduce="sum")
        lifetime = (*key, keys.NUM_ENV_STEPS_TRAINED_LIFETIME)
        self.metrics.log_value(lifetime, steps, reduce="lifetime_sum", with_throughput=False)

    def get_auto_filled_metrics(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Return Tune's metrics. RLlib's would make a deep copy of the config for every result."""
        metrics = Trainable.get_auto_filled_metrics(self, *args, **kwargs)
        return dict(metrics) | {"config": self._result_config}

    def get_checkpointable_components(self) -> list[Any]:
        return []

    def restore_from_path(self, path: Any, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("component"):
            raise InputError("A checkpoint is restored whole: leave out component.")
        super(Algorithm, self).restore_from_path(path, *args, **kwargs)
        self._notify("on_checkpoint_loaded")

    def load_checkpoint(self, checkpoint_dir: str) -> None:
        self.restore_from_path(checkpoint_dir)

    def restore_env_runners(self, env_runner_group: Any) -> list[int]:
        """Return the runners that are back. They need nothing, since each call brings it all."""
        return list(env_runner_group.probe_unhealthy_env_runners())

    def _setup_logdir(self) -> None:
        """Keep to a temporary folder outside Tune, where RLlib would make one in ~/ray_results."""
        if self._storage:
            super()._setup_logdir()
        else:
            self._logdir = self._scratch.name

    def _notify(self, event: str, **arguments: Any) -> None:
        """Call the callbacks for that event. Only a `SelfPlayCallback` knows of ours."""
        is_rllibs = hasattr(self.config, f"callbacks_{event}")
        make_callback(
            event,
            [each for each in self.callbacks if is_rllibs or isinstance(each, SelfPlayCallback)],
            getattr(self.config, f"callbacks_{event}", None),
            kwargs={"algorithm": self, **arguments},
        )

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError("There is one policy, which get_module() or get_player() returns.")

    get_policy = export_policy_model = compute_single_action = compute_actions = _refuse
    add_module = remove_module = _refuse
