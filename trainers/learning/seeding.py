"""Seeding the generators that a whole process shares."""

import random

import numpy as np
import torch


def seed_process(seed: int) -> None:
    """Seed Python, numpy and torch, for a network's first weights and for users' code.

    RLlib's own seeding also puts torch in its deterministic mode, which fills every new tensor
    before use, and takes seconds to import. Our networks repeat exactly without it.
    """
    seed %= 2**31
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    torch.manual_seed(seed)
