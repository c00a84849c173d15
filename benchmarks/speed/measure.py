"""Timing, and one line of the benchmark's table."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    """Our time beside a yardstick's, or with `unit="MB"` our memory."""

    work: str
    case: str
    ours: float
    yardstick: str
    theirs: float
    agreement: str  # what was checked of the two answers, as measured
    unit: str = "s"


def timed(function, repeats=3, enough=2.0):
    """(seconds, result) of the fastest call. It stops repeating after `enough` seconds.

    Call compiled code once beforehand, on a small input.
    """
    times = []
    while len(times) < repeats and sum(times) < enough:
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def agree(difference, limit, what):
    """Stop the benchmark if the answers differ: the speed of a wrong one means nothing."""
    if not difference <= limit:
        raise AssertionError(f"{what}: {difference:.3g} is above {limit:g}")
    return f"{what} {difference:.2g}"
