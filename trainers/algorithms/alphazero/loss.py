"""AlphaZero's loss: the cross-entropy with the search's policy, and the squared value error."""

import torch
from torch import Tensor


def alphazero_loss(
    logits: Tensor, values: Tensor, policies: Tensor, value_targets: Tensor, value_weight: float
) -> tuple[Tensor, dict[str, Tensor]]:
    """Return the loss and the metrics. `policies`, (n, k), are the search's."""
    cross_entropy = -(policies * logits.log_softmax(dim=1)).sum() / len(logits)
    entropy = torch.special.entr(policies).sum() / len(logits)
    value_loss = torch.nn.functional.mse_loss(values, value_targets)
    metrics = {"search_kl": cross_entropy - entropy, "search_entropy": entropy}
    return cross_entropy + value_weight * value_loss, metrics | {"value_loss": value_loss}
