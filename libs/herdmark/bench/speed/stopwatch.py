"""Time by stage, and the memory of a piece of work."""

import multiprocessing
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import psutil

Result = TypeVar("Result")


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds.update({stage: time.perf_counter() - began})

    def each(self, stage: str, items: Iterator[Result]) -> Iterator[Result]:
        while True:
            with self.timing(stage):
                item = next(items, None)
            if item is None:
                return
            yield item


def apart(work: Callable[..., Result], *arguments: Any) -> tuple[Result, int]:
    """In a new process. Returns its result, and the most megabytes that it was seen to hold."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        child, peak = psutil.Process(pool.submit(_own_id).result()), 0
        done = pool.submit(work, *arguments)
        while not done.done():
            peak = max(peak, child.memory_info().rss)
            time.sleep(0.05)
        return done.result(), round(peak / 1e6)


def _own_id() -> int:
    return psutil.Process().pid
