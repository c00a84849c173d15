"""Parallel work whose result does not depend on the number of threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import ThreadpoolController
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_imap(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int = 1,
    progress: str | None = None,
) -> Iterator[Result]:
    """Yield `function(item)` in order. `progress` is the label of a bar on standard error.

    BLAS runs on one thread inside each call: its own threading changes how sums are rounded.
    """
    with ThreadpoolController().limit(limits=1, user_api="blas"):
        pool = ThreadPoolExecutor(n_jobs)
        try:
            results = pool.map(function, items) if n_jobs > 1 else map(function, items)
            yield from tqdm(results, progress, len(items), leave=False) if progress else results
        finally:
            pool.shutdown(cancel_futures=True)


def thread_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int = 1,
    progress: str | None = None,
) -> list[Result]:
    return list(thread_imap(function, items, n_jobs, progress))


def blocks(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into slices of a fixed size."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
