"""After a crash, the same command gives the tables of an undisturbed run."""

import os
import resource
import shutil
import signal

import pytest

CONFIG = {
    "datasets": {
        "demo_objects": {"generator": {"classes": 3, "per_class": 10, "size": 48}, "chunks": 2}
    },
    "experiments": {
        "mine": {
            "extends": "own_images",
            "dataset": "demo_objects",
            "protocol": {"folds": 2},
            "features": {"dense": {"codebook": {"words": 12}}},
            "kernel_sets": {"all": ["layout", "texture"]},
            "methods": {"single": None, "average": None, "lp": {"p": 2}},
        }
    },
}
STEPS = (
    *("generate", "list_images", "draw_trials", "extract", "learn_codebook"),
    *("assign_words", "build_kernels", "train", "score", "report"),
)


@pytest.fixture(scope="module")
def undisturbed(new_project):
    project = new_project(CONFIG)
    project.run("mine", cores=1)
    return project.tables("mine")


def kill_while_writing(project, step):
    """SIGKILL Snakemake and its jobs, at a moment when this step has begun its output."""
    results = project.folder / "results"
    drafts = "mine/.partial-*/*" if step == "report" else f"work/{step}/.partial-*/*"
    with project.start("mine", start_new_session=True) as process:
        while not any(results.glob(drafts)):
            assert process.poll() is None, process.stdout.read()
        os.killpg(process.pid, signal.SIGKILL)


def test_kills_at_ten_points_of_a_run_on_two_cores(new_project, undisturbed):
    project = new_project(CONFIG)
    for step in STEPS:
        kill_while_writing(project, step)
        assert not (project.folder / "results/mine/summary.csv").exists()
        if step == STEPS[0]:
            assert "--unlock" in project.run("mine", fails=True)
            project.run("--unlock")
        else:
            shutil.rmtree(project.folder / ".snakemake/locks")  # all that --unlock does
    project.run("mine")
    assert project.tables("mine") == undisturbed
    assert not list((project.folder / "results").rglob(".partial-*"))


def test_a_disk_that_fills_up(new_project, undisturbed):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, resource.RLIM_INFINITY))

    project = new_project(CONFIG)
    assert "File too large" in project.run("mine", fails=True, preexec_fn=limit_file_size)
    assert not list((project.folder / "results/work/extract").iterdir())
    project.run("mine")
    assert project.tables("mine") == undisturbed
