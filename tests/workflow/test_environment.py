import tomllib
from pathlib import Path

import yaml
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


def test_the_conda_environment_has_the_locked_dependencies():
    """If this fails, run .ci/lock."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {Requirement(each).name for each in project["project"]["dependencies"]}
    locked = project["tool"]["uv"]["constraint-dependencies"]
    assert needed <= {Requirement(pin).name for pin in locked}
    in_jobs = {pin for pin in locked if Requirement(pin).name in needed - {"snakemake", "typer"}}
    environment = yaml.safe_load((ROOT / "envs/kernelweave.yaml").read_text())
    assert set(environment["dependencies"][-1]["pip"]) == in_jobs
