"""How several learners reach each other, and average their gradients."""

import contextlib
import os
import socket
from collections.abc import Iterator, Sequence

import psutil
import ray
import torch
from torch import Tensor, distributed
from torch._C._distributed_c10d import TCPStore


class Team:
    """One learner's link to the others. It listens only on the address that Ray uses."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._store: TCPStore | None = None

    def host(self) -> tuple[str, int]:
        """Open the place where all meet. Only the first learner does."""
        address = ray.util.get_node_ip_address()
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        listener = socket.create_server((address, 0), family=family)
        place = address, listener.getsockname()[1]
        self._store = TCPStore(
            *place, self.size, True, wait_for_workers=False, master_listen_fd=listener.detach()
        )
        return place

    def join(self, place: tuple[str, int], rank: int, device: torch.device) -> None:
        own = ray.util.get_node_ip_address()
        for interface, addresses in psutil.net_if_addrs().items():
            if any(entry.address == own for entry in addresses):
                os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
                os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)
        store = self._store or TCPStore(*place, self.size)
        backend = "nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, store=store, rank=rank, world_size=self.size)

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """One that fails hangs up, or the others would wait half an hour for its gradients."""
        try:
            yield
        except Exception:
            if distributed.is_initialized():
                distributed.destroy_process_group()
            raise

    @torch.no_grad()
    def average(self, tensors: Sequence[Tensor], exactly: bool = False) -> None:
        """Replace each by its mean over the learners, in one exchange.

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
