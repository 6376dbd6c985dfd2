"""The player `rllib:CHECKPOINT`: a policy that one of RLlib's stock algorithms has trained.

A checkpoint is pickled, so loading it runs code.
"""

import functools
import hashlib
import logging
import math
import pickle
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from ray.rllib.algorithms.dqn.default_dqn_rl_module import DefaultDQNRLModule
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.rl_module import RLModule

from sparring.core.arrays import Array, Bools, Floats
from sparring.core.errors import InputError, unknown_name
from sparring.core.user_code.loading import wrap_user_errors
from sparring.envs.game import Game
from sparring.envs.rllib import FlatView
from sparring.envs.wrappers.masks import MASK_KEY
from sparring.players.models.model_player import ModelOptions, ModelPlayer

CONSTRUCTOR = "class_and_ctor_args.pkl"
MODULES, CONNECTORS = "learner_group/learner/rl_module", "env_runner/env_to_module_connector"
FLATTEN = "FlattenObservations"
NEUTRAL_CONNECTORS = {
    *("AddObservationsFromEpisodesToBatch", "AddStatesFromEpisodesToBatch"),
    *("AddTimeDimToBatchAndZeroPad", "AgentToModuleMapping", "BatchIndividualItems"),
    "NumpyToTensor",
}
"""The connectors that only gather observations into a batch."""

Encoder = Callable[[Array, Bools], Any]


class RLlibOptions(ModelOptions):
    module: str | None = None


class RLlibPlayer(ModelPlayer):
    Options = RLlibOptions

    def __init__(self, game: Game, path: Path, options: RLlibOptions) -> None:
        super().__init__(game, f"The checkpoint {path}", sample=False)
        folder = _module_folder(path, options.module)
        files = sorted(file for file in folder.iterdir() if file.is_file())
        self._files = {file.name: file.read_bytes() for file in files}
        self.checksum = hashlib.sha256(b"".join(self._files.values())).hexdigest()
        with wrap_user_errors(self.label):
            self._flattened = _flattened_space(folder, self.label)
        has_values = isinstance(self._module, DefaultDQNRLModule)
        if has_values and options.sample:
            raise InputError(f"{path} has learned values, not probabilities. Leave out sample.")
        mixes = game.needs_mixed_strategy and not has_values
        self.sample = mixes if options.sample is None else options.sample
        self._check_module()
        self.try_out()

    def __getstate__(self) -> dict[str, Any]:
        return {key: v for key, v in vars(self).items() if key not in ("_module", "_encode")}

    @functools.cached_property
    def _module(self) -> Any:
        """The policy, from copies of its files, since a worker may be on another machine."""
        logging.getLogger("ray._common.deprecation").setLevel(logging.ERROR)
        with tempfile.TemporaryDirectory() as folder, wrap_user_errors(self.label):
            for name, content in self._files.items():
                Path(folder, name).write_bytes(content)
            with torch.random.fork_rng(devices=[]):
                return RLModule.from_checkpoint(folder).eval()

    @functools.cached_property
    def _encode(self) -> Encoder:
        """A function from our observations and masks to those that the policy was trained on."""
        space, ours = self._module.observation_space, self.game.observation_space
        size, actions = math.prod(ours.shape), self.game.action_count
        if isinstance(space, spaces.Dict) and len(keys := [k for k in space if k != MASK_KEY]) == 1:
            (key,), inner = keys, space[keys[0]]
            if _fits(inner, ours):
                return lambda seen, masks: {key: _shaped(seen, inner), MASK_KEY: _floats(masks)}
        if _fits(space, ours):
            return lambda seen, _: _shaped(seen, space)
        if isinstance(space, spaces.Box) and space.shape == (size + actions,):
            if isinstance(given := self._flattened, spaces.Dict) and MASK_KEY in given.spaces:
                # The connector lays the parts end to end, in the order of their keys.
                at = sum(spaces.flatdim(given[key]) for key in given if key < MASK_KEY)
                return lambda seen, masks: _with_masks_at(at, seen.reshape(len(seen), -1), masks)
            if (view := FlatView(self.game)).observation_space in (space, self._flattened):
                return lambda seen, masks: _floats(view.observations(seen, masks))
        raise InputError(
            f"{self.label} observes {_described(space)}, and {self.game.name} gives "
            f"{_described(ours)} and a mask. To convert them, load it in a file.py:factory."
        )

    @torch.inference_mode()
    def logits(self, observations: Array, masks: Bools) -> Floats:
        batch = {Columns.OBS: self._encode(observations, masks)}
        if isinstance(self._module, DefaultDQNRLModule):
            outputs = self._module.compute_q_values(batch)["qf_preds"]
        else:
            outputs = self._module.forward_inference(batch)[Columns.ACTION_DIST_INPUTS]
        logits: Floats = outputs.numpy()
        return logits

    def _check_module(self) -> None:
        module, game = self._module, self.game
        if module.is_stateful():
            raise InputError(f"{self.label} has a recurrent policy, and players have no memory.")
        if game.seat_spaces:
            raise InputError(
                f"Each seat of {game.name} needs a policy of its own. Load them in a "
                "file.py:factory."
            )
        if getattr(module.action_space, "n", None) != game.action_count:
            raise InputError(
                f"{self.label} has the actions {module.action_space}, and a player of {game.name} "
                f"needs Discrete({game.action_count})."
            )


def _module_folder(path: Path, module: str | None) -> Path:
    """Return the folder of one `RLModule`, given that, its `MultiRLModule`'s or its algorithm's."""
    if not path.is_dir():
        raise InputError(f"There is no folder {path}. Name the one that save_to_path returned.")
    if (path / "policies").is_dir():
        raise InputError(f"{path} is from RLlib's old API stack. Load it in a file.py:factory.")
    parent = path / MODULES if (path / MODULES).is_dir() else path
    found = {file.parent.name: file.parent for file in parent.glob(f"*/{CONSTRUCTOR}")}
    found = {name: folder for name, folder in found.items() if any(folder.glob("module_state.*"))}
    if not found and any(parent.glob("module_state.*")):
        found = {parent.name: parent}
    if not found:
        raise InputError(
            f"{path} has no RLModule. Name a checkpoint of one of RLlib's stock algorithms. For "
            "one of Sparring's, call save_snapshot."
        )
    if module is None and len(found) > 1:
        raise InputError(
            f"{path} has several policies. Add ,module= and one of: {', '.join(found)}"
        )
    if module is not None and module not in found:
        raise unknown_name("module", module, found)
    return found[module or next(iter(found))]


def _flattened_space(module: Path, label: str) -> Any:
    """Return the space that a connector flattened for the module, if its checkpoint shows one.

    Refuse any other connector that alters the module's input.
    """
    pipeline = module.parent.joinpath(*[".."] * len(Path(MODULES).parts), CONNECTORS, CONSTRUCTOR)
    if not (module.parent.match(MODULES) and pipeline.is_file()):
        return None
    (space, _), arguments = pickle.loads(pipeline.read_bytes())["ctor_args_and_kwargs"]
    names = {connector_class.__name__ for connector_class, *_ in arguments["connectors"]}
    if altering := sorted(names - NEUTRAL_CONNECTORS - {FLATTEN}):
        raise InputError(
            f"{label} changes its observations by the connector {altering[0]}, which Sparring does "
            "not run. Load it in a file.py:factory."
        )
    if FLATTEN not in names:
        return None
    is_by_agent = "AgentToModuleMapping" in names  # whose spaces are all alike
    return next(iter(space.values())) if is_by_agent else space


def _with_masks_at(column: int, observations: Array, masks: Bools) -> torch.Tensor:
    return _floats(np.hstack([observations[:, :column], masks, observations[:, column:]]))


def _fits(space: Any, ours: spaces.Box) -> bool:
    if not isinstance(space, spaces.Box):
        return False
    return space.shape == ours.shape or space.shape == (math.prod(ours.shape),)


def _shaped(observations: Array, space: Any) -> torch.Tensor:
    return _floats(observations.reshape(len(observations), *space.shape))


def _floats(array: Array) -> torch.Tensor:
    return torch.tensor(array, dtype=torch.float32)


def _described(space: Any) -> str:
    return f"a {type(space).__name__}" + (f" of the shape {space.shape}" if space.shape else "")
