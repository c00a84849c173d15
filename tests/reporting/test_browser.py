import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from kernelweave.reporting.report import write_report
from kernelweave.reporting.spec import About, ReportSpec

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
# The results_dir of a demo run. CI sets it, as the demo is too long to run here.
DEMO_RESULTS = os.environ.get("KERNELWEAVE_DEMO_RESULTS")
OFFLINE = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]


def check_page(report, scratch):
    """Alone in a folder and with no network, the page shows every figure at its full size."""
    page = Path(shutil.copy(report / "report.html", scratch / "alone.html"))
    command = [CHROMIUM, "--headless", "--disable-gpu", "--no-first-run", *OFFLINE]
    command += [f"--user-data-dir={scratch / 'profile'}", "--enable-logging=stderr"]
    command += [f"--screenshot={scratch / 'page.png'}", "--window-size=1400,12000"]
    # Otherwise, a frame may be drawn before its images are decoded.
    command += ["--disable-checker-imaging", "--run-all-compositor-stages-before-draw"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    run = subprocess.run([*command, page.as_uri()], capture_output=True, check=True, timeout=600)

    assert b":CONSOLE" not in run.stderr  # where a blocked or failed load is reported
    screen = Image.open(scratch / "page.png").convert("RGB").tobytes()
    figures = list(report.glob("figures/*.png"))
    assert len(figures) >= 4
    for figure in figures:
        lines = np.asarray(Image.open(figure).convert("RGB"))
        busiest = lines[np.count_nonzero(np.diff(lines, axis=1), axis=(1, 2)).argmax()]
        shown = busiest.tobytes() in screen
        assert shown, figure.name


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
def test_a_page_of_many_classes(make_results, tmp_path):
    classes = [f"class {i}" for i in range(101)]
    results = make_results({"lp/k": 0.6, "average/k": 0.5}, classes, repeats=2)
    write_report(tmp_path / "report", results, About("Title"), ReportSpec(), alpha=0.05)
    check_page(tmp_path / "report", tmp_path)


@pytest.mark.skipif(not DEMO_RESULTS, reason="needs KERNELWEAVE_DEMO_RESULTS")
@pytest.mark.parametrize("experiment", ["demo_per_sample", "demo_colour"])
def test_the_demos_pages(experiment, tmp_path):
    check_page(Path(DEMO_RESULTS) / experiment, tmp_path)
