import subprocess
import sys


def test_a_repeated_key_in_our_config_stops_snakemake(new_project):
    project = new_project({})
    with (project.folder / "config/config.yaml").open("a") as ours:
        ours.write("seed: 1\n")
    assert "config.yaml: seed: this key stands twice" in project.run(fails=True)
    assert not (project.folder / "results").exists()


def test_a_repeated_key_in_a_users_config_stops_the_command(tmp_path):
    (tmp_path / "mine.yaml").write_text("seed: 1\nseed: 2\n")
    command = [sys.executable, "-c", "from kernelweave.cli.main import app; app()"]
    command += ["run", "--dry-run", "--configfile", "mine.yaml"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode and "mine.yaml: seed: this key stands twice" in run.stderr
