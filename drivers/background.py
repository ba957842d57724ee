"""Talking to several devices at once, and stopping all of that together."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Event, Thread
from typing import Any, TypeVar

from ..protocol import NoResultError, Reason

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    """Unlike an executor, this still works while the program exits, when lights must go off."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:  # noqa: BLE001 - raised again by `result`
            future.set_exception(error)

    Thread(target=run, name="margent-device").start()
    return future


def together(here: Callable[[], Any], *others: Callable[[], Any]) -> list[Any]:
    """The results in order. Each runs to its end before the first failure is raised."""
    jobs = [in_background(work) for work in others]
    try:
        first = here()
    finally:
        wait(jobs)
    return [first, *(job.result() for job in jobs)]


class Halt(Event):
    """Set by the rig itself, or through the caller's `stop`, which the rig must leave alone."""

    def __init__(self, stop: Event | None = None) -> None:
        super().__init__()
        self._stop = stop or Event()

    def is_set(self) -> bool:
        return super().is_set() or self._stop.is_set()

    def wait(self, timeout: float | None = None) -> bool:
        end = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not self.is_set() and (left_s := end - time.monotonic()) > 0:
            super().wait(min(left_s, 0.01))
        return self.is_set()

    def raise_if_set(self) -> None:
        if self.is_set():
            raise NoResultError(Reason.STOPPED, "The exposure was stopped.")
