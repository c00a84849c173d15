import os
import shutil

import numpy as np
import pytest
from PIL import Image

from kernelweave.errors import InputError
from kernelweave.features import embedding
from kernelweave.features.embedding import Embedding
from kernelweave.features.extract import extract

rng = np.random.default_rng(0)
IMAGES = [rng.integers(0, 256, (h, 40, 3), dtype=np.uint8) for h in (3, 30, 40, 50, 60, 70)]


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(embedding, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="`deep` extra"):
        extract(Embedding(), IMAGES)


def test_batches_give_what_transformers_gives_for_each_image(tiny_network):
    transformers = pytest.importorskip("transformers")
    network = transformers.AutoModel.from_pretrained(tiny_network)
    prepare = transformers.AutoImageProcessor.from_pretrained(tiny_network, backend="pil")
    inputs = [prepare(Image.fromarray(image), return_tensors="pt") for image in IMAGES[1:]]
    expected = [network(**each).pooler_output[0].detach().numpy() for each in inputs]
    feature = Embedding(str(tiny_network))
    values = extract(feature, IMAGES).values
    np.testing.assert_allclose(values[1:], expected, atol=1e-4)
    assert np.array_equal(extract(feature, IMAGES, n_jobs=2).values, values)


def test_a_pinned_model_refuses_other_weights(tiny_network, tmp_path):
    folder = shutil.copytree(tiny_network, tmp_path / "network")
    pinned = Embedding(str(folder)).pinned()
    with (folder / "model.safetensors").open("r+b") as weights:
        weights.seek(-4, os.SEEK_END)
        weights.write(b"\1\0\0\0")
    with pytest.raises(InputError, match="checksum differs"):
        extract(pinned, IMAGES)


def test_a_folder_with_no_weights_or_no_preprocessing(tiny_network, tmp_path):
    for lost, message in (
        ("model.safetensors", "no .safetensors"),
        ("preprocessor*", "image model"),
    ):
        folder = shutil.copytree(
            tiny_network, tmp_path / lost[:5], ignore=shutil.ignore_patterns(lost)
        )
        with pytest.raises(InputError, match=message):
            extract(Embedding(str(folder)), IMAGES)


@pytest.mark.skipif(not os.environ.get("KERNELWEAVE_HUB"), reason="downloads 88 MB")
def test_the_default_model_by_name():
    pinned = Embedding().pinned()
    assert len(pinned.revision) == 40
    assert extract(pinned, IMAGES[:2]).values.shape == (2, 384)
