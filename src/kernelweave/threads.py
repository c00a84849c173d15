"""Parallel work whose result does not depend on the number of threads."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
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
    """`function(item)` for each item, in order. `progress` labels a bar on standard error."""
    with one_blas_thread():
        pool = ThreadPoolExecutor(n_jobs)
        try:
            results = pool.map(function, items) if n_jobs > 1 else map(function, items)
            return list(tqdm(results, progress, len(items), leave=False) if progress else results)
        finally:
            pool.shutdown(cancel_futures=True)


def blocks(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into slices of a fixed size."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
