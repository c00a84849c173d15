import shutil

import pytest
from typer.testing import CliRunner

from kernelweave.cli.main import app
from kernelweave.datasets.synthetic_objects import SyntheticObjects

SMALL = "features: {signed: {codebook: {words: 4}}, unsigned: {codebook: {words: 4}}}\n"


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    SyntheticObjects(classes=3, per_class=12, size=48).write(folder)
    return folder


@pytest.fixture
def photos(originals, tmp_path, monkeypatch):
    """Class folders in a fresh working folder, beside small.yaml."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small.yaml").write_text(SMALL)
    return shutil.copytree(originals, tmp_path / "photos").relative_to(tmp_path)


@pytest.fixture
def kernelweave():
    def run(*arguments, fails=False):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.output if fails else result.stdout

    return run
