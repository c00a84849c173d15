"""Proximity distribution kernels (Ling and Soatto, 2007)."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import ceil
from typing import ClassVar

import numpy as np

from kernelweave.errors import require
from kernelweave.features.points import Points
from kernelweave.kernels.blocks import fill, output_stack
from kernelweave.kernels.byte_lines import MAX_KERNELS, TILE
from kernelweave.kernels.histograms import count_words
from kernelweave.kernels.neighbours import Neighbours, nearest_neighbours
from kernelweave.kernels.pair_index import PairIndex, add_matches, build_index
from kernelweave.kernels.word_pairs import WordPairs, list_pairs
from kernelweave.threads import blocks, thread_map

_MAX_NEIGHBOURS = 255  # weights are bytes
_PANEL = 5120  # columns that are indexed together; this bounds the memory
_ROWS = 512  # most images that a thread takes at once
_PAIRS_AN_IMAGE = 1024  # in one range of first words, whose index is built, used and dropped
_MIN_PAIRS = 2**21  # in one range, over all indexed images
_MAX_DISTINCT_PAIRS = 2**20


@dataclass(frozen=True)
class ProximityDistribution:
    """One kernel for each R: sum over words i, j and r <= R of min(H_r(i, j), H'_r(i, j)).

    H_r(i, j) counts the points of word j among the r nearest neighbours of points of word i.
    Each kernel is divided by sqrt(K(x, x) K(y, y)).
    """

    neighbours: tuple[int, ...] = (8, 16, 32, 64)

    uses_words: ClassVar[bool] = True
    is_distance: ClassVar[bool] = False

    def __post_init__(self) -> None:
        valid = {count for count in self.neighbours if 1 <= count <= _MAX_NEIGHBOURS}
        require(
            0 < len(self.neighbours) == len(valid),
            f"neighbours must list different numbers from 1 to {_MAX_NEIGHBOURS}, "
            f"not {self.neighbours}",
        )

    def names(self) -> tuple[str, ...]:
        return tuple(map(str, self.neighbours))

    def compute(
        self, rows: Points, columns: Points | None = None, *, n_jobs: int = 1
    ) -> np.ndarray:
        out = output_stack(len(self.neighbours), rows, columns)
        count_words(rows, columns)
        symmetric, others = columns is None, rows if columns is None else columns
        most = int(max(rows.counts.max(initial=0), others.counts.max(initial=0)))
        require(
            _self_matches(np.array([most]), max(self.neighbours)) < 2**32,
            f"an image has {most} points, too many for {max(self.neighbours)} neighbours",
        )

        def panel(reaches: tuple[int, ...], some_rows: slice, some_columns: slice) -> np.ndarray:
            x = _take(rows, some_rows)
            y = x if symmetric and some_rows == some_columns else _take(others, some_columns)
            if len(x) < len(y):  # indexing costs more than looking up
                return _kernels(y, x, reaches, n_jobs).swapaxes(1, 2)
            return _kernels(x, y, reaches, n_jobs)

        shape = (_PANEL if symmetric else 2 * _PANEL, _PANEL)
        for part in blocks(len(self.neighbours), MAX_KERNELS):
            fill(out[part], partial(panel, self.neighbours[part]), symmetric, 1, shape)
        return out


def _take(points: Points, images: slice) -> Points:
    return points if images == slice(0, len(points)) else points.take(images)


def _self_matches(n_points: np.ndarray, reach: int) -> np.ndarray:
    """K(x, x) before scaling: H_r sums to n min(r, n - 1)."""
    return n_points * np.minimum(np.arange(1, reach + 1), n_points[:, None] - 1).sum(axis=1)


def _kernels(x: Points, y: Points, reaches: tuple[int, ...], n_jobs: int) -> np.ndarray:
    descending = sorted(reaches, reverse=True)
    totals = _count_matches(x, y, descending, n_jobs)
    x_scale, y_scale = (
        np.stack([1 / np.sqrt(np.maximum(_self_matches(p.counts, r), 1)) for r in reaches])
        for p in (x, y)
    )
    order = [descending.index(reach) for reach in reaches]
    kernels = totals.view(np.float32)[:, :, : len(y)]  # converted in place

    def scale(rows: slice) -> None:
        kernels[rows] = totals[rows, order, : len(y)] * (x_scale.T[rows, :, None] * y_scale)

    thread_map(scale, blocks(len(x), 16), n_jobs)
    if y is x:
        for part in blocks(len(x), TILE):
            kernels[part, :, : part.start] = kernels[: part.start, :, part].T
    return kernels.swapaxes(0, 1)


def _count_matches(x: Points, y: Points, descending: list[int], n_jobs: int) -> np.ndarray:
    """(len(x), n_kernels, padded len(y)) uint32. If y is x, only the upper triangle is whole."""
    reach = descending[0]
    floors = reach - np.array(descending)
    vocabulary, frequencies = np.unique(y.values, return_counts=True)
    n_words = len(vocabulary) + 1  # the last stands for every word that y lacks
    number_of = np.full(count_words(x, y), len(vocabulary), np.int32)
    number_of[vocabulary] = np.arange(len(vocabulary))

    # One search for both sides, since the rows often include the columns.
    table, starts = nearest_neighbours(y if y is x else Points.join([x, y]), reach, n_jobs)

    def lister(points: Points, starts: np.ndarray) -> partial[WordPairs]:
        words, offsets = number_of[points.values[:, 0]], points.offsets.astype(np.int64)
        return partial(list_pairs, words, offsets, Neighbours(table, starts), n_words=n_words)

    y_pairs = lister(y, starts[-len(y) :])
    x_pairs = y_pairs if y is x else lister(x, starts[: len(x)])
    totals = np.zeros((len(x), len(floors), -(-len(y) // TILE) * TILE), np.uint32)

    def index(first_words: range) -> tuple[range, PairIndex]:
        found = WordPairs.join([y_pairs(part, first_words) for part in blocks(len(y), _ROWS)])
        return first_words, build_index(found, len(first_words) * n_words)

    def match(indexes: list[tuple[range, PairIndex]], rows: slice) -> None:
        first_tile = rows.start // TILE if y is x else 0
        for first_words, built in indexes:
            add_matches(built, x_pairs(rows, first_words), floors, first_tile, totals[rows])

    ranges = _word_ranges(frequencies * reach, max(_PAIRS_AN_IMAGE * len(y), _MIN_PAIRS))
    shares = blocks(len(x), ceil(len(x) / (n_jobs * ceil(len(x) / (n_jobs * _ROWS)))))
    for batch in blocks(len(ranges), n_jobs):
        indexes = thread_map(index, ranges[batch], n_jobs)
        thread_map(partial(match, indexes), shares, n_jobs)
    return totals


def _word_ranges(n_pairs: np.ndarray, budget: int) -> list[range]:
    """Cut the words into ranges that each come first in about `budget` pairs."""
    n_words = len(n_pairs)
    longest = max(_MAX_DISTINCT_PAIRS // (n_words + 1), 1)
    cuts = np.flatnonzero(np.diff(n_pairs.cumsum() // budget)) + 1
    return [
        range(start, min(start + longest, stop))
        for first, stop in pairwise([0, *cuts.tolist(), n_words])
        for start in range(first, stop, longest)
    ]
