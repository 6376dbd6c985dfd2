"""Joining the short fragments of asynchronous runners into one batch of whole trajectories.

GAE within each fragment would bootstrap every few steps, and so change what `gae_lambda` means. So
a runner sends one-step advantages with links between the decisions, and GAE runs over the batch.
"""

import numpy as np
from ray.rllib.core.columns import Columns

from sparring.core.arrays import Ints
from sparring.trainers.rollout.buffer import NONE, TERMINATED, ColumnBatch, gae
from sparring.trainers.rollout.env_runner import WEIGHTS_SEQ_NO

ID, SUCCESSOR_ID = "id", "successor_id"
STALE = "stale"
"""A column of the joined batch: whether older weights than the learner's chose the action."""


def successor_ids(ids: Ints, successors: Ints) -> Ints:
    """Return the id of each decision's successor, or NONE."""
    return np.where(successors >= 0, ids[successors.clip(0)], NONE)


def join_trajectories(batch: ColumnBatch, decay: float, weights_seq_no: int) -> ColumnBatch:
    """Return the batch with GAE in place of one-step advantages. `decay` is gamma times lambda.

    Each runner's fragments must be in the order in which it played them.
    """
    ids, wanted, deltas = batch.pop(ID), batch.pop(SUCCESSOR_ID), batch[Columns.ADVANTAGES]
    order = np.argsort(ids, kind="stable")
    found = order[np.searchsorted(ids, wanted, sorter=order).clip(max=len(ids) - 1)]
    # A delta has its successor's value in it, so a sum that stops there bootstraps.
    successors = np.where(ids[found] == wanted, found, TERMINATED)
    advantages = gae(deltas.astype(np.float64), np.zeros_like(deltas), successors, decay, 1.0)
    batch[Columns.VALUE_TARGETS] = batch[Columns.VALUE_TARGETS] + (advantages - deltas)
    batch[Columns.ADVANTAGES] = advantages
    batch[STALE] = batch.pop(WEIGHTS_SEQ_NO) != weights_seq_no
    return batch
