"""Time each stage beside its peer, on one thread unless a case says otherwise.

    python -m benchmarks.speed DATA_DIR [STAGE ...] [--results-dir DIR] [-o FILE]

Each stage is a module of stages/ whose `compare(inputs)` yields Comparisons. docs/speed.md has
the table.
"""

import argparse
import csv
import pkgutil
import sys
from importlib import import_module

import cv2
from threadpoolctl import threadpool_limits

from benchmarks.speed import stages
from benchmarks.speed.inputs import Inputs

STAGES = [module.name for module in pkgutil.iter_modules(stages.__path__)]
COLUMNS = ["stage", "work", "case", "unit", "ours", "yardstick", "theirs", "ratio"]
COLUMNS += ["agreement", "profile"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data_dir")
    parser.add_argument("stages", nargs="*", default=STAGES, help=", ".join(STAGES))
    parser.add_argument("--results-dir", default="results", help="where the workflow works")
    parser.add_argument("-o", "--output", type=argparse.FileType("w"), default=sys.stdout)
    given = parser.parse_args()

    inputs = Inputs(given.data_dir, given.results_dir)
    modules = {name: import_module(f"{stages.__name__}.{name}") for name in given.stages}
    table = csv.DictWriter(given.output, COLUMNS, lineterminator="\n")
    table.writeheader()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        for name, module in modules.items():
            for line in module.compare(inputs):
                figures = {"ours": line.ours, "theirs": line.theirs}
                figures["ratio"] = line.theirs / line.ours
                shown = {key: f"{value:.4g}" for key, value in figures.items()}
                table.writerow({"stage": name} | vars(line) | shown)
                given.output.flush()


main()
