"""Reading and describing images, beside OpenCV and VLFeat.

VLFeat is timed if the system finds its library, or if VLFEAT_LIBRARY is the path of libvl.
"""

import ctypes
import ctypes.util
import os
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from scipy.spatial import KDTree

from benchmarks.speed.measure import Comparison, agree, timed
from benchmarks.speed.two_threads import on_two_threads
from kernelweave.features.colour_cells import ColourCells
from kernelweave.features.dense_sift import DenseSift
from kernelweave.features.dog_sift import DogSift
from kernelweave.features.extract import extract
from kernelweave.features.images import read_image
from kernelweave.threads import blocks

GREY = partial(DenseSift, 500, "grey", cells=4, patch=16, root=False)
CHUNK = 100


def compare(inputs):
    corel, photos, caltech = (
        sorted((inputs.data_dir / name).rglob("*.jp*g"))
        for name in ("corel5k", "mirflickr", "caltech101")
    )
    yield from dense(corel[::100], "192 px photos", GREY(step=6))
    yield from dense(photos[:20], "500 px photos", GREY(step=6))
    yield from dense(photos[:6], "500 px photos", GREY(step=3))
    yield dog(corel[::200], "192 px photos", DogSift())
    yield dog(caltech[::200], "Caltech101 images", DogSift())
    yield dog(photos[:10], "500 px photos", DogSift(max_side=500))
    yield reading(caltech[::50], "Caltech101 images")
    yield reading(photos[:50], "500 px photos")
    with TemporaryDirectory() as folder:
        enlarged = [Path(folder) / path.name for path in photos[:5]]
        for path, copy in zip(photos, enlarged, strict=False):
            cv2.imwrite(copy, cv2.resize(cv2.imread(path), None, fx=8, fy=8))
        yield reading(enlarged, "photos enlarged to 4,000 px")
    for work, feature, paths, name in [
        ("Dense SIFT", GREY(step=6), photos[:150], "500 px photos, grey, step 6"),
        ("Dense SIFT", DenseSift(), caltech[::30], "Caltech101 images, RGB, step 8"),
        ("DoG-SIFT", DogSift(), caltech[::100], "Caltech101 images"),
        ("Colour cells", ColourCells(), photos[:150], "500 px photos"),
    ]:
        case = f"{len(paths)} {name}, from their files"
        yield on_two_threads(work, case, partial(values_of, feature, paths))
    yield from ten_times(caltech[::3][:2500])


def values_of(feature, paths, n_jobs):
    return extract(feature, paths, n_jobs).values


def per_image(function, *arguments):
    """(seconds an image, results)"""
    function(*(argument[0] for argument in arguments))
    seconds, results = timed(lambda: list(map(function, *arguments)), enough=0.5)
    return seconds / len(results), results


def grey(image):
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def dense(paths, name, sift):
    """The peers weigh a patch's pixels in other ways, so descriptors are close, not equal."""
    images = [read_image(path, sift.max_side) for path in paths]
    ours, points = per_image(sift.describe, images)
    peers = {"OpenCV's SIFT on a grid": opencv_grid}
    if library := os.environ.get("VLFEAT_LIBRARY") or ctypes.util.find_library("vl"):
        peers["VLFeat's fast mode"] = partial(vlfeat_grid, ctypes.CDLL(library))
    for peer, run in peers.items():
        theirs, descriptors = run(sift, images, points)
        a, b = np.vstack([p.values for p in points]).astype(float), np.vstack(descriptors)
        lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
        cosines = np.vecdot(a, b) / np.maximum(lengths, 1e-9)
        checked = agree(1 - np.median(cosines), 0.05, "median cosine distance")
        case = f"an image of {len(paths)} {name}, grey, 4x4x8, step {sift.step}"
        yield Comparison("Dense SIFT", case, ours, peer, theirs, checked)


def opencv_grid(sift, images, points):
    # Its cells are 1.5 times a keypoint's size, and it takes an image to have a blur of 0.5.
    size = sift.patch / sift.cells / 1.5
    grids = [[cv2.KeyPoint(x, y, size, 0) for x, y in (p.xy - 0.5).tolist()] for p in points]
    peer = cv2.SIFT.create(sigma=np.hypot(sift.smoothing, 0.5))
    seconds, found = per_image(lambda image, grid: peer.compute(grey(image), grid), images, grids)
    upward = -np.arange(8) % 8  # its angles turn the other way
    return seconds, [values.reshape(-1, 16, 8)[..., upward].reshape(-1, 128) for _, values in found]


class DsiftFilter(ctypes.Structure):
    """The start of VlDsiftFilter, whose accessors are inline and so not in the library."""

    _fields_ = (
        ("size_steps_bounds_and_geometry", ctypes.c_int * 13),
        ("flat_window", ctypes.c_int),
        ("window_size", ctypes.c_double),
        ("n_frames", ctypes.c_int),
        ("n_values", ctypes.c_int),
        ("frames", ctypes.POINTER(ctypes.c_double)),
        ("descriptors", ctypes.POINTER(ctypes.c_float)),
    )


def vlfeat_grid(library, sift, images, points):
    """Its buffers are made beforehand, and each image is cut so that the grids coincide."""
    library.vl_dsift_new_basic.restype = ctypes.POINTER(DsiftFilter)
    cell = sift.patch // sift.cells
    corners = [(p.xy[0] - 1.5 * cell).astype(int) for p in points]
    images = [image[y:, x:].copy() for image, (x, y) in zip(images, corners, strict=True)]
    filters = [library.vl_dsift_new_basic(*i.shape[1::-1], sift.step, cell) for i in images]

    def process(image, state):
        state.contents.flat_window = 1
        plane = cv2.GaussianBlur(grey(image).astype(np.float32), (0, 0), sift.smoothing)
        library.vl_dsift_process(state, plane.ctypes.data_as(ctypes.c_void_p))

    seconds, descriptors = per_image(process, images, filters)[0], []
    for state, corner, own in zip(filters, corners, points, strict=True):
        n = state.contents.n_frames
        places = np.ctypeslib.as_array(state.contents.frames, (n, 4))[:, :2] + corner
        values = np.ctypeslib.as_array(state.contents.descriptors, (n, 128))
        descriptors.append(values[KDTree(places).query(own.xy)[1]])
        library.vl_dsift_delete(state)
    return seconds, descriptors


def dog(paths, name, sift):
    """OpenCV also finds orientations, and its descriptors have 4 x 4 cells to our 3 x 3."""
    images = [read_image(path, sift.max_side) for path in paths]
    ours, points = per_image(sift.describe, images)
    peer = cv2.SIFT.create(sift.max_points, 3, sift.contrast, 10, 1.6, enable_precise_upscale=True)
    theirs, found = per_image(lambda image: peer.detectAndCompute(grey(image), None)[0], images)
    gaps = [
        KDTree(own.xy - 0.5).query(cv2.KeyPoint.convert(keypoints))[0]
        for own, keypoints in zip(points, found, strict=True)
    ]
    checked = agree(np.mean(np.hstack(gaps) > 1e-3), 0.01, "share of its keypoints that we lack")
    case = f"an image of {len(paths)} {name}"
    return Comparison("DoG-SIFT", case, ours, "OpenCV's detectAndCompute", theirs, checked)


def reading(paths, name):
    ours, images = per_image(partial(read_image, max_side=300), paths)

    def opencv(path, image):
        whole = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
        return cv2.resize(whole, image.shape[1::-1], interpolation=cv2.INTER_AREA)

    theirs, others = per_image(opencv, paths, images)
    difference = np.mean([cv2.absdiff(a, b).mean() for a, b in zip(images, others, strict=True)])
    checked = agree(difference, 2, "mean difference in grey levels")
    case = f"an image of {len(paths)} {name}, to 300 px"
    return Comparison("Reading JPEGs", case, ours, "OpenCV's imread and resize", theirs, checked)


def ten_times(paths):
    (few_seconds, few_peak, few_sums), (seconds, peak, sums) = (
        in_fresh_process(extract_in_chunks, some) for some in (paths[::10], paths)
    )
    work, case = "Extraction", f"dense SIFT of {len(paths):,} Caltech101 images, {CHUNK} a chunk"
    checked = agree(np.count_nonzero(sums[::10] != few_sums), 0, "images whose checksums differ")
    yield Comparison(work, case, seconds, "a tenth of them, times ten", 10 * few_seconds, checked)
    yield Comparison(work, f"{case}; peak memory", peak, "a tenth of them", few_peak, checked, "MB")


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def extract_in_chunks(paths):
    """(seconds, peak resident MB, a checksum an image)"""

    def checksums(chunk):
        points = extract(DenseSift(), paths[chunk])
        return [values.sum() for values in np.split(points.values, points.offsets[1:-1])]

    checksums(slice(1))
    seconds, sums = timed(lambda: np.hstack([checksums(c) for c in blocks(len(paths), CHUNK)]))
    # Unlike getrusage's peak, this one does not start from the parent's.
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]
    return seconds, int(peak) * 1024 / 1e6, sums
