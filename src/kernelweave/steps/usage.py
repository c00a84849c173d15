"""The time and memory that work takes: of a workflow's jobs, or of the stages of one process."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

Cost = dict[str, float]


def job_cost(seconds: float, written: Path) -> Cost:
    """Snakemake's own benchmarks sample memory, and so miss the peaks of short jobs."""
    return {
        "seconds": seconds,
        "cpu_seconds": time.process_time(),
        "memory_mb": _peak_memory_mb(),
        "disk_mb": sum(path.stat().st_size for path in written.rglob("*")) / 2**20,
    }


def total_cost(files: Sequence[Path]) -> Cost:
    """Sums over a stage's jobs. A job whose log has been deleted is not counted."""
    jobs = [json.loads(file.read_text()) for file in files if file.exists()]
    cost = {key: sum(job[key] for job in jobs) for key in ("seconds", "cpu_seconds", "disk_mb")}
    cost["longest_job_seconds"] = max((job["seconds"] for job in jobs), default=0)
    cost["peak_memory_mb"] = max((job["memory_mb"] for job in jobs), default=0)
    return {"jobs": len(jobs)} | cost


@contextmanager
def measured(stage: str, costs: dict[str, Cost]) -> Iterator[None]:
    """Add a block's cost to `costs`. Its memory is the process's peak up to the block's end."""
    start, cpu_start = time.perf_counter(), time.process_time()
    yield
    costs[stage] = {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": time.process_time() - cpu_start,
        "peak_memory_mb": _peak_memory_mb(),
    }


def _peak_memory_mb() -> float:
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 2**20
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)
