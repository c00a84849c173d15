"""Real inputs for the benchmark: the workflow's own files, made if they are missing."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from kernelweave.cli.bundle import ROOT, shipped_config
from kernelweave.evaluation.raw_kernels import NormalisedKernels, RawKernel
from kernelweave.features.points import Points
from kernelweave.steps.planning.graph import Graph
from kernelweave.steps.planning.plan import Plan
from kernelweave.steps.store import load


class Inputs:
    """All but `outcomes` is of an experiment's first split."""

    def __init__(self, data_dir, results_dir):
        self.data_dir = Path(data_dir)
        self._folders = {"data_dir": str(data_dir), "results_dir": str(results_dir)}
        self._plan = Plan(shipped_config() | self._folders)

    def dataset(self, experiment):
        """Its paths are relative."""
        return load(*self._files([self._plan.data_of(experiment).labels]))

    def layout(self, experiment):
        return load(*self._files([self._graph(experiment).layout(0)]))

    def trials(self, experiment):
        return load(*self._files([self._graph(experiment).schedules(0)]))["test"].trials

    def points(self, experiment, family, as_words=True):
        """What a kernel family is computed from, or the descriptors behind its words."""
        graph, view = self._graph(experiment), self._kernels(experiment, family)[0].view
        jobs = graph.points(view, 0) if as_words else graph.descriptors(view.feature)
        return Points.join([load(file) for file in self._files(jobs)])

    def raw_kernels(self, experiment, kernel_set):
        graph, layout, raw = self._graph(experiment), self.layout(experiment), {}
        for kernel in self._kernels(experiment, kernel_set):
            files = self._files(graph.blocks(kernel.family, kernel.view, 0))
            parts = [np.load(file, mmap_mode="r")[kernel.index] for file in files]
            raw[kernel.name] = RawKernel(parts, kernel.family.is_distance, layout)
        return raw

    def stack(self, experiment, kernel_set, images):
        """(n_kernels, n, n) float32 of these images, normalised as the experiment does."""
        normalize = self._plan.experiments[experiment].config.normalize
        return NormalisedKernels(self.raw_kernels(experiment, kernel_set), images, normalize).stack

    def outcomes(self, experiment, method, kernel_set):
        """The test predictions of a row that selects nothing."""
        [jobs] = [
            self._graph(experiment).training(run, "test")
            for run in self._plan.experiments[experiment].runs
            if (run.candidates[0].method, run.candidates[0].kernels) == (method, kernel_set)
        ]
        return [outcome for file in self._files(jobs) for outcome in load(file)]

    def _kernels(self, experiment, kernel_set):
        return self._plan.experiments[experiment].kernel_sets[kernel_set]

    def _graph(self, experiment):
        plan = self._plan
        return Graph(plan.experiments[experiment], plan.data_of(experiment), plan.config)

    def _files(self, jobs):
        files = [self._plan.work / job for job in jobs]
        if missing := [str(file) for file in files if not file.exists()]:
            settings = [f"{key}={value}" for key, value in self._folders.items()]
            command = [sys.executable, "-m", "snakemake", *missing, "--cores", "all"]
            command += ["--snakefile", ROOT / "workflow/Snakefile", "--config", *settings]
            subprocess.run(command, check=True)
        return files
