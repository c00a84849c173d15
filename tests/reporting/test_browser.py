import os
import shutil
import subprocess

import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image

from kernelweave.reporting.report import write_report
from kernelweave.reporting.spec import About, ReportSpec

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
def test_the_page_shows_its_figures_alone_and_offline(make_results, tmp_path):
    results = make_results({"lp/k": 0.6, "average/k": 0.5}, ["sky", "sea"])
    write_report(tmp_path / "report", results, About("Title"), ReportSpec(), alpha=0.05)
    page = (tmp_path / "report/report.html").rename(tmp_path / "alone.html")

    command = [CHROMIUM, "--headless", "--disable-gpu", "--no-first-run", *OFFLINE]
    command += [f"--user-data-dir={tmp_path / 'profile'}", "--enable-logging=stderr"]
    command += [f"--screenshot={tmp_path / 'page.png'}", "--window-size=1000,4000"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")
    run = subprocess.run([*command, page.as_uri()], capture_output=True, check=True, timeout=120)

    assert b":CONSOLE" not in run.stderr  # where a blocked or failed load is reported
    pixels = np.asarray(Image.open(tmp_path / "page.png").convert("RGB"), np.int16)
    heaviest_weight = colormaps["cividis"](1.0, bytes=True)[:3]
    assert np.sum(np.abs(pixels - heaviest_weight).max(axis=-1) < 12) > 500
