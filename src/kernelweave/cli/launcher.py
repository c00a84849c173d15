"""Start the workflow in the current folder."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from kernelweave.cli.bundle import ROOT


def launch(arguments: Sequence[str]) -> None:
    own = ["--snakefile", str(ROOT / "workflow/Snakefile")]
    own += [f"--workflow-profile={ROOT / 'profiles/default'}"]
    # The docs name profiles as a checkout has them.
    bundled = {f"profiles/{folder.name}": str(folder) for folder in (ROOT / "profiles").iterdir()}
    theirs = [bundled[a] if a in bundled and not Path(a).exists() else a for a in arguments]
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *theirs, *own])
