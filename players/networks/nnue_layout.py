"""The shapes of the NNUE's weights, which its torch module and the chess engine share."""

from collections.abc import Mapping
from typing import Any

INPUTS = 2 * 6 * 64  # the viewer's pieces and then the other side's, by kind and square
LINEAR = 2  # hidden units that go to the output without an activation
FULL_BOARD = 32  # pieces


def shapes(width: int) -> dict[str, tuple[int, ...]]:
    """Return the shape of each weight, by its stored name, for a hidden layer of that width."""
    return {
        "squares": (12, 8, 8, width),
        "twins": (12, 8, 4, width),  # a square and its mirror image
        "ranks": (12, 8, 1, width),
        "files": (12, 1, 8, width),
        "kinds": (12, 1, 1, width),
        "biases": (width,),
        "outputs": (2, width - LINEAR),
        "tempo": (),
    }


def feature_weights(weights: Mapping[str, Any]) -> Any:
    """Return the first layer, (INPUTS, width), as the sum of its factors, in numpy or in torch.

    With factorised features, what squares have in common is learned from all of them.
    """
    lines = weights["kinds"] + weights["ranks"] + weights["files"]
    twins = weights["twins"][:, :, [0, 1, 2, 3, 3, 2, 1, 0]]
    return (lines + twins + weights["squares"]).reshape(INPUTS, -1)
