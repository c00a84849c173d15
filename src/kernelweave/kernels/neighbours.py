"""The nearest neighbours of every point within its image."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import njit

from kernelweave.errors import require
from kernelweave.features.points import Points
from kernelweave.threads import blocks, thread_map

_BUCKETS = 256


class Neighbours(NamedTuple):
    """`table[starts[image] + point, rank]` is a point of that image, for ranks below n - 1."""

    table: np.ndarray
    starts: np.ndarray


def nearest_neighbours(points: Points, count: int, n_jobs: int = 1) -> Neighbours:
    """Order by distance, then by index. Images with equal positions, as on a grid, share rows."""
    require(np.isfinite(points.xy).all(), "the positions of the points must be finite")
    start_of: dict[bytes, int] = {}
    layouts: list[tuple[int, np.ndarray]] = []
    starts, length = np.empty(len(points), np.int64), 0
    for image, (first, last) in enumerate(pairwise(points.offsets)):
        xy = points.xy[first:last]
        starts[image] = start_of.setdefault(xy.tobytes(), length)
        if starts[image] == length and len(xy) > 1:
            layouts.append((length, xy))
            length += len(xy)
    dtype = np.uint16 if points.counts.max(initial=0) <= 2**16 else np.uint32
    table = np.empty((length, count), dtype)

    def search(part: slice) -> None:
        buckets = np.empty(_BUCKETS + 1, np.uint32)
        for start, xy in layouts[part]:
            order = np.argsort(xy[:, 0], kind="stable")
            x, y = np.ascontiguousarray(xy[order].T, np.float64)
            squares, places = np.empty((2, len(xy))), np.empty((4, len(xy)), np.uint32)
            _search(x, y, order, squares, places, buckets, table[start : start + len(xy)])

    thread_map(search, blocks(len(layouts), 16), n_jobs)
    return Neighbours(table, starts)


@njit(cache=True, nogil=True, error_model="numpy")
def _search(
    x: np.ndarray,
    y: np.ndarray,
    names: np.ndarray,
    squares: np.ndarray,
    places: np.ndarray,
    buckets: np.ndarray,
    table: np.ndarray,
) -> None:
    """Points come sorted by x, so those in a disc lie in one run. The middle three are scratch."""
    n = len(x)
    count = table.shape[1] if table.shape[1] < n else n - 1
    square_of, best_squares = squares[0], squares[1]
    inside, bucket_of, by_bucket, best = places[0], places[1], places[2], places[3]
    one = np.uint64(1)
    limit, first, last = 1.0, 0, 0
    for point in range(n):
        px, py = x[point], y[point]
        while True:  # widen the disc until it holds enough points
            while (px - x[first]) * (px - x[first]) > limit and first < point:
                first += 1
            while first > 0 and (px - x[first - 1]) * (px - x[first - 1]) <= limit:
                first -= 1
            while last > point + 1 and (x[last - 1] - px) * (x[last - 1] - px) > limit:
                last -= 1
            while last < n and (last <= point or (x[last] - px) * (x[last] - px) <= limit):
                last += 1
            for other in range(np.uint64(first), np.uint64(last)):
                dx, dy = x[other] - px, y[other] - py
                square_of[other] = dx * dx + dy * dy
            square_of[point] = np.inf
            found = np.uint64(0)
            for other in range(np.uint64(first), np.uint64(last)):
                inside[found] = other
                found += np.uint64(square_of[other] <= limit)
            if found >= count:
                break
            limit *= 2

        # Squared distances in a plane are spread evenly, so buckets leave little to sort.
        for bucket in range(_BUCKETS + 1):
            buckets[bucket] = 0
        scale = (_BUCKETS - 1) / limit
        for i in range(found):
            bucket_of[i] = np.int32(square_of[inside[i]] * scale)
            buckets[bucket_of[i] + one] += 1
        total = 0
        for bucket in range(_BUCKETS + 1):
            total += buckets[bucket]
            buckets[bucket] = total
        for i in range(found):
            by_bucket[buckets[bucket_of[i]]] = inside[i]
            buckets[bucket_of[i]] += 1

        for i in range(found):
            square, name = square_of[by_bucket[i]], names[by_bucket[i]]
            place = np.uint64(i if i < count else count)
            if i >= count and square > best_squares[place - one] + 2 / scale:
                break
            while place and best_squares[place - one] >= square:
                if best_squares[place - one] == square and best[place - one] < name:
                    break
                best_squares[place], best[place] = best_squares[place - one], best[place - one]
                place -= one
            best_squares[place], best[place] = square, name
        for rank in range(count):
            table[names[point], rank] = best[rank]
        limit = 1.5 * best_squares[count - 1] + 1e-3
