import numpy as np
import pytest
from PIL import Image

from kernelweave.datasets.class_folders import ClassFolders
from kernelweave.datasets.label_table import LabelTable
from kernelweave.datasets.synthetic_objects import SyntheticObjects
from kernelweave.datasets.synthetic_scenes import SyntheticScenes
from kernelweave.errors import InputError


def test_objects_are_class_folders(tmp_path):
    SyntheticObjects(classes=12, per_class=2, size=32).write(tmp_path)
    data = ClassFolders().read(tmp_path)
    assert data.labels.sum(axis=0).tolist() == [2] * 12
    assert len({path.read_bytes() for path in data.paths}) == 24
    assert np.asarray(Image.open(data.paths[0])).shape == (32, 32, 3)


def test_scene_labels_describe_the_pixels(tmp_path):
    SyntheticScenes(images=60, concepts=9, size=32).write(tmp_path)
    data = LabelTable().read(tmp_path)
    assert (data.exclusive, data.notes) == (False, ())
    assert data.labels.sum(axis=0).tolist() == [18] * 9
    pixels = np.array([np.asarray(Image.open(path)) for path in data.paths], float)
    redness = (pixels[..., 0] - pixels[..., 1:].max(axis=-1) > 50).mean(axis=(1, 2))
    red = data.labels[:, data.concepts.index("red")] == 1
    assert redness[red].mean() > 3 * redness[~red].mean()


@pytest.mark.parametrize(
    ("generator", "few"), [(SyntheticObjects, {"per_class": 1}), (SyntheticScenes, {"images": 5})]
)
def test_the_seed_decides_the_files(tmp_path, generator, few):
    def written(name, seed):
        generator(size=32, seed=seed, **few).write(tmp_path / name)
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.*"))]

    assert written("first", 0) == written("again", 0) != written("other", 1)


def test_settings_are_checked():
    with pytest.raises(InputError, match="classes"):
        SyntheticObjects(classes=13)
    with pytest.raises(InputError, match="concepts"):
        SyntheticScenes(concepts=10)
