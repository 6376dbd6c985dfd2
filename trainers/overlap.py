"""Playing the next batch while the learner goes through this one."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

import torch

from sparring.infra.cluster import usable_cores

Sample = TypeVar("Sample")


class Overlap(Generic[Sample]):
    """Nothing runs between iterations, and the order of events never depends on the clock."""

    def __init__(self, runners: int) -> None:
        cores = usable_cores()
        self._spare_cores = max(cores - max(runners, 1), cores // 2, 1)
        self._helper = ThreadPoolExecutor(1, "sampler", _keep_to_one_thread)
        self._waiting: dict[str, tuple[object, Sample]] = {}

    @contextlib.contextmanager
    def batch(self, role: str, terms: object, play: Callable[[], Sample]) -> Iterator[Sample]:
        """Yield what was last played for `role` on these `terms`, and `play` its next meanwhile."""
        old_terms, sample = self._waiting.pop(role, (None, None))
        if sample is None or old_terms != terms:
            sample = play()
        threads = torch.get_num_threads()
        ahead = self._helper.submit(play)
        try:
            torch.set_num_threads(min(threads, self._spare_cores))
            yield sample
            self._waiting[role] = terms, ahead.result()
        finally:
            torch.set_num_threads(threads)

    def close(self) -> None:
        """If learning failed, the runners may still be at work."""
        self._helper.shutdown()


def _keep_to_one_thread() -> None:
    torch.get_num_threads()  # the first call in a thread would undo the next
    torch.set_num_threads(1)
