"""Models that released versions saved still open, and score as they did.

format1.kw is per-sample MKL with every feature and kernel family, trained on
SyntheticObjects(classes=3, per_class=4, size=48). Leave it be: a new format gets a new file.
"""

from pathlib import Path

import numpy as np

from kernelweave.cli.model_file import load_model


def test_format_1():
    model = load_model(Path(__file__).with_name("format1.kw"))
    y, x = np.mgrid[:48, :48]
    waves = [np.sin(x / 2 + y / 5), np.sin(x / 3) * np.sin(y / 4), np.cos(x * y / 90)]
    image = (127 + 100 * np.dstack(waves)).astype(np.uint8)
    assert model.classes == ("checked_disc", "dotted_disc", "striped_disc")
    np.testing.assert_allclose(model.scores([image]), [[-0.3085, -0.8643, 0.4575]], atol=0.01)
