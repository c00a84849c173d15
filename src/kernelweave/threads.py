"""Parallel work whose result does not depend on the number of threads."""

import sys
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def one_blas_thread() -> AbstractContextManager:
    """BLAS's own threading changes how sums are rounded."""
    return _controller(len(sys.modules)).limit(limits=1, user_api="blas")


@lru_cache(maxsize=1)
def _controller(n_modules: int) -> ThreadpoolController:
    """Finding the libraries takes longer than a small fit, and only an import can add one."""
    return ThreadpoolController()


def thread_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int = 1,
    progress: str | None = None,
) -> list[Result]:
    """`function(item)` for each item, in order. `progress` labels a bar on standard error.

    Items also begin in order, so one may wait for an earlier one.
    """
    waiting = deque(range(len(items)))
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}

    def work() -> None:
        with suppress(IndexError):  # none is left
            while not errors:
                k = waiting.popleft()
                try:
                    results[k] = function(items[k])
                except Exception as error:
                    errors[k] = error
                bar.update()

    bar = tqdm(None, progress, len(items), leave=False, disable=not progress)
    with one_blas_thread(), bar, ThreadPoolExecutor(n_jobs) as pool:
        try:
            # The caller works too: waking it for each result would outlast a short item.
            others = [pool.submit(work) for _ in range(min(n_jobs, len(items)) - 1)]
            work()
            for other in others:
                other.result()
        finally:
            waiting.clear()
    if errors:
        raise errors[min(errors)]  # the one that a single thread would meet
    return [results[k] for k in range(len(items))]


def blocks(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into slices of a fixed size."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
