"""Finding an environment's action mask, and reading it in any of the usual layouts."""

import functools
import inspect
import itertools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from sparring.core.arrays import Ints
from sparring.core.errors import InputError

MASK_KEY, MASK_METHOD, LAYOUT_OPTION = "action_mask", "action_masks", "sparring_mask"
MASK_LIKE_NAME = re.compile(r"\w*action_?masks?|(get_)?(legal|valid|avail(able)?)_(action|move)s")

MaskLayout = Literal["joint", "parts"]
LAYOUTS: dict[MaskLayout, str] = {
    "joint": "an entry for each combination",
    "parts": "the parts' masks laid end to end",
}
MaskMethod = Callable[[Any], Any]
"""A function that returns the mask of an agent."""


class MaskReader:
    """Reads one seat's action masks, and remembers what it had to assume."""

    def __init__(self, sizes: tuple[int, ...], layout: MaskLayout | None) -> None:
        """Take the sizes of an action's parts, and the layout of a mask that would fit both."""
        self._sizes, self._layout = sizes, layout
        self._count, self._parts_length = math.prod(sizes), sum(sizes)
        self._assumed: MaskLayout | None = None
        self._every_action = np.arange(self._count)
        self._found = False
        self._keys: list[str] | None = None

    def legal(self, observation: Any, info: Any, method: MaskMethod | None, agent: Any) -> Ints:
        """Return the legal actions, by the mask in the observation, the info or the method."""
        for mapping in (observation, info):
            if isinstance(mapping, Mapping) and (given := mapping.get(MASK_KEY)) is not None:
                return self._read(given, "joint")
        if method and (given := method(agent)) is not None:
            return self._read(given, "parts")  # as MaskablePPO has it
        if self._keys is None:
            mappings = (each for each in (observation, info) if isinstance(each, Mapping))
            self._keys = [str(key) for mapping in mappings for key in mapping]
        return self._every_action

    def notes(self, attributes: Iterable[str]) -> list[str]:
        """Return what may be wrong with the masks so far, given the environment's `attributes`."""
        if self._assumed:
            (other,) = LAYOUTS.keys() - {self._assumed}
            return [
                f"The action mask was read as {LAYOUTS[self._assumed]}. If it is "
                f"{LAYOUTS[other]}, add the game option {LAYOUT_OPTION}={other}."
            ]
        unread = [key for key in self._keys or () if key == "mask" or MASK_LIKE_NAME.fullmatch(key)]
        unread += filter(MASK_LIKE_NAME.fullmatch, attributes)
        if unread and not self._found:
            return [
                f"Every action was taken to be legal, since Sparring does not read the "
                f"environment's {unread[0]!r}. Give a mask as {MASK_KEY!r} in the observation or "
                "info."
            ]
        return []

    def _read(self, given: Any, usual: MaskLayout) -> Ints:
        """Return the indices of the legal actions. `usual` is the layout to assume in doubt."""
        self._found, sizes = True, self._sizes
        if isinstance(given, tuple) and np.ndim(given[0]):
            given = functools.reduce(np.multiply.outer, given)
        elif len(sizes) > 1:
            if isinstance(given, list) and np.ndim(given[0]) == 1 and len(given) == len(sizes):
                ragged = len(set(map(len, given))) > 1
                given = np.concatenate(given) if ragged else given
            if np.size(given) == self._parts_length and self._choose_layout(usual) == "parts":
                parts = np.split(np.ravel(given), list(itertools.accumulate(sizes[:-1])))
                given = functools.reduce(np.multiply.outer, parts)
        mask = np.not_equal(given, 0)
        if mask.shape != sizes and mask.T.shape == sizes:
            mask = mask.T
        if mask.size != self._count:
            detail = f", whose parts have {self._parts_length} values" * (len(sizes) > 1)
            raise InputError(
                f"its {MASK_KEY} has {mask.size} entries, and there are {self._count} "
                f"actions{detail}"
            )
        legal: Ints = mask.ravel().nonzero()[0]
        return legal

    def _choose_layout(self, usual: MaskLayout) -> MaskLayout:
        """Return the layout of a mask that is as long as the parts' masks together."""
        if self._parts_length != self._count:
            return "parts"
        if self._layout is None:
            self._assumed = usual
        return self._layout or usual


def find_mask_method(layers: Sequence[Any]) -> MaskMethod | None:
    """Return the outermost `action_masks()`, unless a wrapper around it changes the actions."""
    layer = next((each for each in layers if callable(getattr(each, MASK_METHOD, None))), None)
    if layer is None:
        return None
    inner, outer = layer.action_space, layers[0].action_space
    if not callable(outer) and inner != outer:  # PettingZoo's is a function of the agent
        return None
    method = getattr(layer, MASK_METHOD)
    try:
        inspect.signature(method).bind()
    except TypeError:
        return method  # type: ignore[no-any-return]
    return lambda agent: masks[agent] if isinstance(masks := method(), Mapping) else masks
