"""Calls from workers to their driver, which Ray itself has no way to make.

A worker's call waits in an actor on the driver's node, until the driver takes and answers it. So
the driver alone touches its files, in its own thread, and the workers need no shared disk.
"""

import asyncio
import itertools
import pickle
from typing import Any

import ray

from sparring.infra.ray.workers import beside_the_driver

MAX_WAITING = 10_000  # calls at once


class _Calls:
    def __init__(self) -> None:
        self._keys = itertools.count()
        self._new: list[tuple[int, bytes]] = []
        self._answers: dict[int, asyncio.Future[bytes]] = {}

    async def call(self, request: bytes) -> bytes:
        self._new.append((key := next(self._keys), request))
        self._answers[key] = asyncio.get_running_loop().create_future()
        return await self._answers[key]

    async def take(self) -> list[tuple[int, bytes]]:
        taken, self._new = self._new, []
        return taken

    async def answer(self, key: int, value: bytes) -> None:
        self._answers.pop(key).set_result(value)


class Mailbox:
    """A channel that the driver makes, and sends to its workers."""

    def __init__(self) -> None:
        calls: Any = ray.remote(**beside_the_driver(), max_concurrency=MAX_WAITING)(_Calls)
        self._actor = calls.remote()

    def call(self, method: str, *arguments: Any) -> Any:
        """On a worker, return what that method of the driver's object returns."""
        request = ray.cloudpickle.dumps((method, arguments))
        return pickle.loads(ray.get(self._actor.call.remote(request)))

    def serve(self, server: object) -> None:
        """On the driver, answer the calls that are waiting, by the methods of `server`."""
        for key, request in ray.get(self._actor.take.remote()):
            method, arguments = pickle.loads(request)
            value = getattr(server, method)(*arguments)
            self._actor.answer.remote(key, ray.cloudpickle.dumps(value))

    def close(self) -> None:
        """Make every call fail, with those that are waiting."""
        ray.kill(self._actor)
