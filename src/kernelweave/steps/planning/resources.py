"""Memory and run time to ask a scheduler for, estimated from a job's inputs once they exist.

They err on the high side of what was measured, since a job that overruns is killed.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelweave.steps.planning.job import Job
from kernelweave.steps.store import load

_MB = 2**20
_PYTHON_MB = 600  # the interpreter, its libraries and the compiler
_START_MINUTES = 5


@dataclass(frozen=True)
class Estimate:
    memory_mb: int
    minutes: int


def estimate(job: Job, work: Path) -> Estimate:
    """Raises FileNotFoundError while an input is still to be made, as Snakemake expects."""
    megabytes, seconds = _need(job, work)
    return Estimate(round(_PYTHON_MB + megabytes), round(_START_MINUTES + seconds / 60))


def _k_means(encoder: Any) -> Any:
    return getattr(encoder, "codebook", encoder)


def _need(job: Job, work: Path) -> tuple[float, float]:
    given = job.arguments

    def size_mb(*jobs: Job) -> float:
        return sum((work / each).stat().st_size for each in jobs) / _MB

    match job.step:
        case "fetch":
            return 0, 2 * sum(archive.megabytes for archive in given["source"].archives)
        case "list_images":
            return 1500, 3600  # the number of images is not known yet; one may have 150 megapixels
        case "extract":
            images = len(load(work / given["images"])["paths"]) / given["blocks"]
            feature = given["feature"]
            if "model" in given:  # a network's cost follows its weights, not the image's size
                weights = sum(f.stat().st_size for f in (work / given["model"]).iterdir()) / _MB
                return 1500 + 4 * weights, images * weights / 100
            megapixels = images * feature.max_side**2 / 1e6
            # Finer grids and more scales give more points than the papers' step of 6 to 8.
            density = max(1, (6 / getattr(feature, "step", 6)) ** 2)
            density *= min(2, getattr(feature, "scales", 1))
            return 500 + 20 * density**0.5 * megapixels, 2 * density * megapixels
        case "read_own_file":
            own = sum(file.stat().st_size for file in given["feature"].own_files()) / _MB
            return 400 + 8 * own, own
        case "learn_codebook":
            book = _k_means(given["codebook"])
            largest = max(map(size_mb, given["descriptors"]))
            return (
                3 * largest + book.samples / 500,
                book.samples * book.words * book.iterations / 2e7,
            )
        case "encode":
            descriptors = size_mb(given["descriptors"])
            return 2 * descriptors, descriptors * max(_k_means(given["by"]).words, 400) / 5e3
        case "build_kernels":
            layout = load(work / given["layout"])
            pairs = len(layout.rows) * len(layout.columns) / given["blocks"]
            points = size_mb(*given["points"])
            blocks = 4 * pairs * len(given["family"].names()) / _MB
            copies = 3 if hasattr(given["family"], "encoder") else 25  # words are indexed
            return 1.5 * blocks + copies * points, pairs * points / len(layout.rows) / 500
        case "train":
            trials = load(work / given["schedules"])[given["part"]].trials
            block = 4 * max(len(trial.basis) for trial in trials) ** 2 / _MB
            fits = sum(len(trial.concepts) for trial in trials) / given["blocks"]
            stack = block * len(given["kernels"])
            # Mapped kernel files count toward a job's memory while its test images are scored.
            layout = load(work / given["layout"])
            tested = len(layout.rows) - min(len(trial.basis) for trial in trials)
            mapped = 4 * (tested + 1) * len(layout.columns) * len(given["kernels"]) / _MB
            working = min(1100, 200 + 20 * block)
            return 1.1 * stack + mapped + 3 * block + working, fits * (1 + stack / 200)
    data = size_mb(*(each for each in job.inputs if (work / each).is_file()))
    return 400 + 4 * data, data
