"""Run one workflow job, whose order comes as JSON on standard input."""

import importlib
import json
import os
import sys
import time
from pathlib import Path

from kernelweave.errors import InputError
from kernelweave.files import whole
from kernelweave.steps.arguments import decode
from kernelweave.steps.usage import job_cost


def run_job(work: Path, usage: Path, threads: int) -> None:
    order = json.load(sys.stdin)
    output = Path(os.path.normpath(work / order["output"]))  # work/ may be a link
    start = time.perf_counter()
    try:
        step = importlib.import_module(f"kernelweave.steps.{order['step']}")
        with whole(output) as draft:
            step.run(draft, threads, **decode(order["arguments"], work))
            usage.write_text(json.dumps(job_cost(time.perf_counter() - start, draft.parent)))
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error while making {output}: {error}")
