"""Timing, and one line of the benchmark's table."""

import cProfile
import pstats
import time
from collections import Counter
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
    profile: str = ""  # where our time goes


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


def profiled(function, count=6):
    """The functions, compiled ones included, that take most of one call on one thread."""
    profile = cProfile.Profile()
    profile.runcall(function)
    own = Counter()
    for (_, _, name), (_, _, seconds, *_) in pstats.Stats(profile).stats.items():
        own[name] += seconds
    return "; ".join(f"{name} {part / own.total():.0%}" for name, part in own.most_common(count))


def agree(difference, limit, what):
    """Stop the benchmark if the answers differ: the speed of a wrong one means nothing."""
    if not difference <= limit:
        raise AssertionError(f"{what}: {difference:.3g} is above {limit:g}")
    return f"{what} {difference:.2g}"
