import pickle

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from kernelweave import ColourHistograms, ImageKernels, MKLClassifier, VisualWords
from kernelweave.datasets.class_folders import ClassFolders
from kernelweave.datasets.synthetic_objects import SyntheticObjects
from kernelweave.features.colour_cells import ColourCells
from kernelweave.features.dense_sift import DenseSift
from kernelweave.kernels import chi2_distance
from kernelweave.kernels.bag_of_words import BagOfWords
from kernelweave.kernels.phocol import Phocol

FAMILIES = [(DenseSift(), BagOfWords(("2x2",))), (ColourCells(), Phocol(("grey",), (4,)))]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    SyntheticObjects(classes=2, per_class=24, size=64).write(folder)
    dataset = ClassFolders().read(folder)
    for path in dataset.paths[:24]:  # the classes differ in texture; now in brightness too
        Image.open(path).point(lambda value: 0.7 * value).save(path)
    return list(dataset.paths), dataset.labels.argmax(axis=1)


@pytest.mark.parametrize(
    "pipeline",
    [
        make_pipeline(VisualWords(words=30), MKLClassifier()),
        make_pipeline(ColourHistograms(), MKLClassifier()),
        make_pipeline(ImageKernels(words=30), MKLClassifier(kernels="precomputed")),
        make_pipeline(
            ImageKernels([("colour_patches", "fisher")], 4), MKLClassifier("precomputed")
        ),
    ],
)
def test_pipelines_learn_from_paths_and_from_pixels(images, pipeline):
    paths, y = images
    shuffled_index = pd.Series(paths, index=np.arange(len(paths))[::-1])
    assert cross_val_score(pipeline, shuffled_index, y, cv=3).mean() > 0.6
    fitted = pickle.loads(pickle.dumps(clone(pipeline).fit(paths[::2], y[::2])))
    pixels = np.stack([np.asarray(Image.open(path)) for path in paths[1::2]])
    np.testing.assert_array_equal(*map(fitted.decision_function, (pixels, paths[1::2])))


def test_image_kernels_are_the_chi_squared_kernels_of_the_histograms(images):
    train, test = images[0][::2], images[0][1::2]
    stack = ImageKernels(FAMILIES, words=30).fit(train).transform(test)
    histograms = VisualWords(words=30, tiling=(2, 2)), ColourHistograms(("grey",))
    for m, step in enumerate(histograms):
        known = step.fit_transform(train)
        expected = np.exp(-chi2_distance(step.transform(test), known) / chi2_distance(known).mean())
        np.testing.assert_allclose(stack[:, :, m], expected, atol=1e-5)
