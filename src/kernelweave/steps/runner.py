"""Run one workflow job, whose order comes as JSON on standard input."""

import importlib
import json
import os
import resource
import sys
import time
from pathlib import Path

from kernelweave.errors import InputError
from kernelweave.files import whole
from kernelweave.steps.arguments import decode


def run_job(work: Path, usage: Path, threads: int) -> None:
    order = json.load(sys.stdin)
    output = Path(os.path.normpath(work / order["output"]))  # work/ may be a link
    start = time.perf_counter()
    try:
        step = importlib.import_module(f"kernelweave.steps.{order['step']}")
        with whole(output) as draft:
            step.run(draft, threads, **decode(order["arguments"], work))
            usage.write_text(json.dumps(_usage(time.perf_counter() - start, draft.parent)))
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error while making {output}: {error}")


def _usage(seconds: float, written: Path) -> dict[str, float]:
    """Snakemake's own benchmarks sample memory, and so miss the peaks of short jobs."""
    used = resource.getrusage(resource.RUSAGE_SELF)
    return {
        "seconds": seconds,
        "cpu_seconds": used.ru_utime + used.ru_stime,
        "memory_mb": used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
        "disk_mb": sum(path.stat().st_size for path in written.rglob("*")) / 2**20,
    }
