"""The readers of published collections, on made-up files in their layouts."""

import pytest

from kernelweave.datasets.corel import Corel
from kernelweave.datasets.dataset import UNJUDGED
from kernelweave.datasets.imageclef import ImageClef
from kernelweave.datasets.mirflickr import MirFlickr
from kernelweave.datasets.qrels import Qrels
from kernelweave.errors import InputError

COREL = {
    "labels/words": "moss\r\nunused\r\nfern\r\n",
    "labels/training_label": "10 1 3  \r\n11 3 \r\n",
    "labels/test_label": "7 1 \r\n",
}
CLEF = {
    "concepts_2009.txt": "number\tname\r\n0\tWet\r\n1\tDry land\r\n",
    "train_annotations.txt": "b.jpg 0 1\na.jpg 1 1\n",
}
QRELS = "1 0 20 1\n1 0 21 0\n2 0 21 2\n2 0 22 -1\n2 0 404 1\n3 0 23 1\n"


def test_corel_pools_both_parts_and_keeps_the_words_that_occur(make, positives):
    data = Corel().read(make("train/10.jpeg", "test/7.jpeg", texts=COREL))
    assert positives(data) == {"test/7.jpeg": {"moss"}, "train/10.jpeg": {"moss", "fern"}}
    assert data.concepts == ("moss", "fern")
    assert data.notes == ("Rows with no image, left out (1): 11",)


@pytest.mark.parametrize("number", ["0", "4", "moss"])
def test_corel_refuses_an_unknown_word(make, number):
    folder = make("test/7.jpeg", texts=COREL | {"labels/test_label": f"\n7 {number}"})
    with pytest.raises(InputError, match=f"test_label, line 2: .* no word number {number}"):
        Corel().read(folder)


@pytest.mark.parametrize(
    "concepts", [CLEF["concepts_2009.txt"], "Wet\nDry land\n", "2 Dry land\n1 Wet\n"]
)
def test_imageclef(make, positives, concepts):
    folder = make("x/a.jpg", "x/b.jpg", "y/c.jpg", texts=CLEF | {"concepts_2009.txt": concepts})
    data = ImageClef().read(folder)
    assert positives(data) == {"x/a.jpg": {"Wet", "Dry land"}, "x/b.jpg": {"Dry land"}}
    assert data.notes == ("Images with no row, left out (1): y/c.jpg",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"train_annotations.txt": "a.jpg 1\n"}, "line 1: 1 values .* 2 concepts"),
        ({"train_annotations.txt": "a.jpg 1 0.5\n"}, "line 1: .* not '0.5'"),
        ({"train_annotations.txt": "a.jpg 1 0\na.jpg 0 0\n"}, "line 2: an earlier row"),
        ({"train_annotations.txt": "z.jpg 1 0\n"}, "None of the labelled images"),
        ({"concepts_2009.txt": "0 Wet\n2 Dry\n"}, "Dry has the number 2, not 1"),
        ({"concepts_2009.txt": "0 Wet\n1 Wet\n"}, "Wet more than once"),
        ({"test_annotations.txt": ""}, "test_annotations.txt and train_annotations.txt"),
    ],
)
def test_imageclef_refuses_bad_files(make, change, message):
    with pytest.raises(InputError, match=message):
        ImageClef().read(make("a.jpg", texts=CLEF | change))


@pytest.mark.parametrize(
    ("images", "annotations"),
    [
        ("mirflickr/", "annotations/"),
        ("mirflickr/", ""),
        ("mirflickr25k/mirflickr/", "mirflickr25k_annotations_v080/"),
        ("", "../mirflickr25k_annotations_v080/"),
    ],
)
def test_mirflickr_layouts(make, positives, images, annotations):
    lists = {"sky.txt": "1\r\n10\r\n99\r\n", "sky_r1.txt": "1\n", "README.txt": "Hello"}
    root = make(
        *(f"m/{images}im{n}.jpg" for n in (1, 2, 10)),
        texts={f"m/{annotations}{name}": text for name, text in lists.items()},
    )
    data = MirFlickr().read(root / "m")
    assert data.concepts == ("sky",)
    assert list(positives(data).items()) == [
        (f"{images}im1.jpg", {"sky"}),
        (f"{images}im10.jpg", {"sky"}),
        (f"{images}im2.jpg", set()),
    ]
    assert data.notes == ("Annotated images that are missing (1): im99",)


def test_mirflickr_subset_follows_the_seed(make, positives):
    odd = "\n".join(map(str, range(1, 41, 2)))
    folder = make(*(f"im{n}.jpg" for n in range(1, 41)), texts={"annotations/odd.txt": odd})
    first, again, other = (MirFlickr(subset=10, seed=seed).read(folder) for seed in (0, 0, 1))
    assert len(first.ids) == 10
    assert first.ids == again.ids != other.ids
    assert all(bool(labels) == int(name[2:-4]) % 2 for name, labels in positives(first).items())


def test_mirflickr_says_what_is_missing(make):
    with pytest.raises(InputError, match=r"Unpack mirflickr25k\.zip"):
        MirFlickr().read(make())
    with pytest.raises(InputError, match="Unpack mirflickr25k_annotations"):
        MirFlickr().read(make("im1.jpg"))
    with pytest.raises(InputError, match=r"sky\.txt, line 2: 'two'"):
        MirFlickr().read(make(texts={"sky.txt": "1\ntwo\n"}))


def test_qrels_takes_only_images_judged_for_the_chosen_topics(make):
    folder = make("a/20.jpg", "b/21.PNG", "b/22.jpg", "b/23.jpg", texts={"2008.qrels": QRELS})
    data = Qrels(topics={"2": "Owls", 1: "Larks"}).read(folder)
    assert (data.ids, data.concepts) == (("a/20.jpg", "b/21.PNG"), ("Larks", "Owls"))
    assert data.labels.tolist() == [[1, UNJUDGED], [0, 1]]
    assert data.notes == ("Judged images that are missing (1): 404",)


@pytest.mark.parametrize(
    ("topics", "text", "message"),
    [
        ({}, QRELS, r"set datasets\.<name>\.reader\.topics .* topics 1, 2, 3"),
        ({9: "Owls"}, QRELS, r"9 \(Owls\) has no judgement"),
        ({3: "Owls"}, QRELS, "None of the images"),
        ({1: "Owls"}, "1 0 20 1\n1 20 1\n", "line 2: expected"),
        ({1: "Owls"}, "1 0 20 1\n1 0 20 0\n", "line 2: an earlier line"),
    ],
)
def test_qrels_errors(make, topics, text, message):
    with pytest.raises(InputError, match=message):
        Qrels(topics=topics).read(make("20.jpg", texts={"qrels.txt": text}))
