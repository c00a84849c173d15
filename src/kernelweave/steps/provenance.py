"""What a result was made from, and at what cost."""

import hashlib
import json
import platform
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from kernelweave.datasets.dataset import Dataset

_PACKAGE = Path(__file__).parents[1]


def provenance(
    config: Mapping[str, Any],
    dataset: Dataset,
    image_digests: Sequence[str],
    usage: Mapping[str, Sequence[Path]],
) -> dict[str, Any]:
    labels = ascii((dataset.ids, dataset.concepts)).encode() + dataset.labels.tobytes()
    source = b"".join(file.read_bytes() for file in sorted(_PACKAGE.rglob("*.py")))
    return {
        "code": {"commit": _commit(), "source_sha256": hashlib.sha256(source).hexdigest()},
        "data": {
            "images": len(dataset.ids),
            "pixels_sha256": hashlib.sha256("".join(image_digests).encode()).hexdigest(),
            "labels_sha256": hashlib.sha256(labels).hexdigest(),
        },
        "libraries": _libraries(),
        "stages": {stage: _cost(files) for stage, files in usage.items()},
        "config": config,
    }


def _commit() -> str | None:
    """None for an installed package, which may well lie inside someone else's repository."""
    checkout = _PACKAGE.parents[1]
    if not (shutil.which("git") and (checkout / ".git").exists()):
        return None

    def git(*words: str) -> str:
        return subprocess.run(["git", *words], cwd=checkout, capture_output=True, text=True).stdout

    changed = git("status", "--porcelain", "--", "src", "config", "workflow", "pyproject.toml")
    return git("rev-parse", "--short=12", "HEAD").strip() + ("-dirty" if changed else "")


def _libraries() -> dict[str, str]:
    wanted = re.compile(
        r"kernelweave|highspy|matplotlib|mosek|num(ba|py)|opencv.*|pandas|pillow|sci(py|kit.learn)"
        r"|snakemake|torch|transformers"
    )
    found = {
        d.name.lower(): d.version
        for d in reversed(list(metadata.distributions()))
        if wanted.fullmatch(d.name.lower())
    }
    return {"python": platform.python_version(), **dict(sorted(found.items()))}


def _cost(files: Sequence[Path]) -> dict[str, float]:
    """Sums over a stage's jobs. A job whose log has been deleted is not counted."""
    jobs = [json.loads(file.read_text()) for file in files if file.exists()]
    cost = {key: sum(job[key] for job in jobs) for key in ("seconds", "cpu_seconds", "disk_mb")}
    cost["longest_job_seconds"] = max((job["seconds"] for job in jobs), default=0)
    cost["peak_memory_mb"] = max((job["memory_mb"] for job in jobs), default=0)
    return {"jobs": len(jobs)} | {key: round(value, 1) for key, value in cost.items()}
