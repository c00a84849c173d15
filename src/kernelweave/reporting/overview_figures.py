"""The figures of every report: the ranking, the scores by concept, and the weights."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from kernelweave.evaluation.means import mean_and_std
from kernelweave.reporting.canvas import (
    BLUE,
    GREY,
    VERMILION,
    Canvas,
    label,
    name_columns,
    name_lines,
    points_on_lines,
    width_for,
)
from kernelweave.reporting.findings import Findings
from kernelweave.reporting.scores import Row, metric_name

_MAX_LINES = 40


def ranking(findings: Findings) -> Canvas:
    scores, size = findings.scores, findings.best.n_train
    rows = [row for row in findings.ranking if row.n_train == size][:_MAX_LINES]
    canvas = Canvas(f"Ranking at N = {size}", 6, 0.22 * len(rows) + 0.3)
    [axes] = canvas.axes
    lines = np.arange(len(rows))
    means, stds = np.transpose([scores.overall(row, scores.metric) for row in rows])
    points_on_lines(axes, means, stds)
    twins = np.array([scores.overall(row.twin, scores.metric)[0] for row in rows])
    if not np.isnan(twins).all():
        axes.plot(twins, lines, "x", color=VERMILION, label="selected by the reported scores")
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    axes.set_xlabel(f"{metric_name(scores.metric)} (mean ± standard deviation over repeats)")
    name_lines(axes, [row.name for row in rows])
    return canvas


def per_class(findings: Findings) -> Canvas:
    scores, best = findings.scores, findings.best
    means, stds = mean_and_std(scores[best, scores.metric])
    order = np.argsort(-means, kind="stable")
    columns = np.arange(len(order))
    canvas = Canvas(f"Scores by concept at N = {best.n_train}", width_for(len(order)), 2.6)
    [axes] = canvas.axes
    rivals = [
        mean_and_std(scores[row, scores.metric])[0][order]
        for row in findings.ranking[1:]
        if row.n_train == best.n_train
    ]
    handles: list = [
        axes.errorbar(columns, means[order], stds[order], fmt="o", c=BLUE, ms=3.5, lw=1)
    ]
    names = [f"{label(best.name)}, ± standard deviation over repeats"]
    if rivals:
        handles += axes.plot(np.tile(columns, len(rivals)), np.ravel(rivals), "_", c=GREY, zorder=1)
        names.append("the other ranked rows")
    axes.legend(handles, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    axes.set(ylabel=metric_name(scores.metric), ylim=(-0.02, 1.02))
    axes.grid(axis="y")
    name_columns(axes, [scores.concepts[i] for i in order])
    return canvas


def weights(learned: dict[Row, pd.DataFrame]) -> Canvas:
    means = [_shares(table).mean() for table in list(learned.values())[:_MAX_LINES]]
    table = pd.concat(means, axis=1, sort=False).T
    width = float(np.clip(0.3 * table.shape[1], 3.5, 11))
    canvas = Canvas("Kernel weights, mean over concepts", width, 0.22 * len(table))
    _heat_map(canvas.axes[0], table.to_numpy())
    name_lines(canvas.axes[0], [row.name for row in learned][:_MAX_LINES])
    name_columns(canvas.axes[0], list(map(str, table.columns)))
    return canvas


def weights_per_class(row: Row, table: pd.DataFrame) -> Canvas:
    heaviest = _shares(table).mean().nlargest(_MAX_LINES).index
    shares = _shares(table).loc[:, table.columns.isin(heaviest)].T
    title = f"Kernel weights of {label(row.name)} at N = {row.n_train}"
    canvas = Canvas(title, width_for(len(table)), 0.17 * len(shares))
    _heat_map(canvas.axes[0], shares.to_numpy())
    name_lines(canvas.axes[0], list(map(str, shares.index)))
    name_columns(canvas.axes[0], list(map(str, shares.columns)))
    return canvas


def _shares(table: pd.DataFrame) -> pd.DataFrame:
    """Weights of different norms, made comparable by summing to 1."""
    return table.div(table.sum(axis=1), axis=0)


def _heat_map(axes: Axes, shares: np.ndarray) -> None:
    mesh = axes.pcolormesh(*(np.arange(n + 1) - 0.5 for n in shares.shape[::-1]), shares, vmin=0)
    mesh.set_cmap("cividis")
    axes.spines[:].set_visible(False)
    width, height = np.array(axes.bbox.size) / axes.figure.dpi
    scale = axes.inset_axes((1 + 0.1 / width, 1 - 1.2 / height, 0.12 / width, 1.2 / height))
    axes.figure.colorbar(mesh, cax=scale, label="share of the weight")
