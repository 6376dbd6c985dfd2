"""The player `onnx:FILE`, which needs onnxruntime and no torch."""

import functools
import hashlib
import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from sparring.core.arrays import Array, Bools, Floats
from sparring.core.errors import InputError
from sparring.core.extras import import_extra
from sparring.core.storage import Format
from sparring.envs.game import Game
from sparring.envs.registry import stored_game
from sparring.players.models.model_player import ModelOptions, ModelPlayer

OBSERVATION, MASK, LOGITS, VALUE = "observation", "action_mask", "logits", "value"
METADATA, FORMAT = "sparring", Format("ONNX model", 1)
MAX_BYTES = 2**31  # of a protocol buffer
TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}  # the rest have numpy's names


class OnnxPlayer(ModelPlayer):
    def __init__(self, game: Game, path: Path, options: ModelOptions) -> None:
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"{path} is too large for an ONNX model: the limit is 2 GB.")
            self._model = path.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        super().__init__(game, f"The model {path}", sample=False)
        self.checksum, self.file = hashlib.sha256(self._model).hexdigest(), path
        fields = self._exported_fields(path)
        self.sample = fields.get("sample", game.needs_mixed_strategy)
        self.sample = self.sample if options.sample is None else options.sample
        if self.sample and fields.get("kind") == "q_values":
            raise InputError(f"{path} has learned values, not probabilities. Leave out sample.")
        self._check_signature()
        self.try_out()

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_session"}

    @functools.cached_property
    def _session(self) -> Any:
        return open_session(self._model, self.label)

    def logits(self, observations: Array, masks: Bools) -> Floats:
        session = self._session
        names, feeds = [output.name for output in session.get_outputs()], {}
        for each in session.get_inputs():
            given = masks if each.name == MASK else observations
            shape = each.shape[1:] if _size(each) else given.shape[1:]
            feeds[each.name] = given.reshape(len(given), *shape).astype(_dtype(each))
        wanted = [LOGITS if LOGITS in names else names[0]]
        if session.get_inputs()[0].shape[0] != 1:
            logits: Floats = session.run(wanted, feeds)[0]
            return logits
        rows = ({name: array[[row]] for name, array in feeds.items()} for row in range(len(masks)))
        return np.concatenate([session.run(wanted, row)[0] for row in rows])

    def _exported_fields(self, path: Path) -> dict[str, Any]:
        """Return what `export` has noted in the model, if it made it, and hold the game to that."""
        if (text := self._session.get_modelmeta().custom_metadata_map.get(METADATA)) is None:
            return {}
        try:
            fields = FORMAT.check(json.loads(text), path)
            made_for = stored_game(fields["game"], fields["options"])
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise FORMAT.read_error(path, error) from None
        if not self.game.plays_like(made_for):
            raise InputError(
                f"{path} was trained for {made_for.spec}, and cannot play {self.game.spec}."
            )
        if fields.get("kind") in ("afterstate", "nnue"):
            raise InputError(f"{path} gives only values, and needs a search. Name its snapshot.")
        return fields

    def _check_signature(self) -> None:
        game, inputs = self.game, self._session.get_inputs()
        observed = [each for each in inputs if each.name != MASK]
        if len(observed) != 1 or not observed[0].shape:
            raise InputError(
                f"{self.label} has the inputs {', '.join(each.name for each in inputs)}. It must "
                f"take a batch of observations, and may take {MASK}."
            )
        if game.seat_spaces:
            raise InputError(
                f"Each seat of {game.name} needs a network of its own, and an ONNX model is one. "
                "Name the snapshot, or call the models from a file.py:factory."
            )
        wanted, found = game.observation_space.shape, tuple(observed[0].shape[1:])
        # A board in another order of axes has as many numbers, and would be misread in silence.
        is_flat = 1 in (len(wanted), len(found)) and _size(observed[0]) == math.prod(wanted)
        if _size(observed[0]) and found != wanted and not is_flat:
            raise InputError(
                f"{self.label} takes observations of the shape {found}, and those of {game.name} "
                f"have the shape {wanted}."
            )


def import_runtime() -> Any:
    """Return onnxruntime, which by default would report its use to its makers."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return import_extra("onnxruntime", "onnx")


def open_session(model: bytes, label: str) -> Any:
    """Return onnxruntime's session of the model, which keeps to one core as a worker must."""
    runtime = import_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors have no base class of their own
        cause = str(error).partition("\n")[0].rpartition(" : ")[2][:200].rstrip(".")
        raise InputError(
            f"{label} cannot be loaded: {cause}.\nIt must be one ONNX file that holds its weights."
        ) from None


def _size(argument: Any) -> int:
    """Return the size of one row of an input, or 0 if the model leaves it open."""
    sizes = argument.shape[1:]
    return math.prod(sizes) if all(isinstance(size, int) for size in sizes) else 0


def _dtype(argument: Any) -> str:
    return TYPES.get(argument.type) or str(argument.type).removeprefix("tensor(").rstrip(")")
