"""The torch.distributed process group in which several learners average their gradients.

RLlib's own backend has them meet at a port that is open on every interface. This one listens only
on the address that Ray uses, which for a local Ray is loopback.
"""

import contextlib
import os
import socket
from collections.abc import Iterator, Sequence

import psutil
import ray
import torch
from ray.rllib.core.learner import learner_group
from ray.train.backend import BackendConfig
from torch import Tensor, distributed
from torch._C._distributed_c10d import TCPStore


class ProcessGroup:
    """One learner's link to the others."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._store: TCPStore | None = None

    def host(self) -> tuple[str, int]:
        """Open the rendezvous store, and return its address. Only the first learner does."""
        address = ray.util.get_node_ip_address()
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        listener = socket.create_server((address, 0), family=family)
        rendezvous = address, listener.getsockname()[1]
        self._store = TCPStore(
            *rendezvous, self.size, True, wait_for_workers=False, master_listen_fd=listener.detach()
        )
        return rendezvous

    def join(self, rendezvous: tuple[str, int], rank: int, device: torch.device) -> None:
        node_address = ray.util.get_node_ip_address()
        for interface, addresses in psutil.net_if_addrs().items():
            if any(entry.address == node_address for entry in addresses):
                os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
                os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)
        store = self._store or TCPStore(*rendezvous, self.size)
        backend = "nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, store=store, rank=rank, world_size=self.size)

    @contextlib.contextmanager
    def leaving_on_failure(self) -> Iterator[None]:
        """Leave the group if the block fails, or the others would wait for half an hour."""
        try:
            yield
        except Exception:
            if distributed.is_initialized():
                distributed.destroy_process_group()
            raise

    @torch.no_grad()
    def average(self, tensors: Sequence[Tensor], exactly: bool = False) -> None:
        """Replace each tensor by its mean over the learners, in one exchange.

        In float32, three thirds of a number may not add up to it. `exactly` keeps every bit of a
        value that all share, and sends twice the bytes.
        """
        if self.size == 1:
            return
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        flat = (flat.double() if exactly else flat) / self.size
        distributed.all_reduce(flat)
        for tensor, mean in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(mean.view_as(tensor))


@contextlib.contextmanager
def without_rllib_backend() -> Iterator[None]:
    """Keep a `LearnerGroup` that is built in the block from making a process group of its own."""
    usual = learner_group._get_backend_config
    learner_group._get_backend_config = lambda _: BackendConfig()
    try:
        yield
    finally:
        learner_group._get_backend_config = usual
