"""Outputs that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `path` if the block succeeds."""
    scratch = path.with_name(f".partial-{path.name}")
    draft = scratch / str(os.getpid()) / path.name
    shutil.rmtree(scratch, ignore_errors=True)  # what a killed run left
    draft.parent.mkdir(parents=True)
    try:
        yield draft
        draft.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
