"""Usage: step.py USAGE_FILE THREADS < order. The Snakefile sets the two variables."""

import os
import sys
from pathlib import Path

# A conda environment has the libraries but not kernelweave. Last, so that its libraries win.
sys.path.append(os.environ["KERNELWEAVE_SOURCE"])
# Threads go to blocks of work, so BLAS need not start a pool of its own.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from kernelweave.steps.runner import run_job

run_job(Path(os.environ["KERNELWEAVE_WORK"]), Path(sys.argv[1]), int(sys.argv[2]))
