import datetime
import enum

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from kernelweave import LeaveOneOutMKLClassifier, MKLClassifier, PerSampleMKLClassifier

CLASSIFIERS = [MKLClassifier, PerSampleMKLClassifier, LeaveOneOutMKLClassifier]
Colour = enum.Enum("Colour", "RED GREEN BLUE")


@pytest.mark.parametrize(
    "labels",
    [
        np.array([7, -2, 100]),
        np.array([3.0, 1.0, 2.0]),
        np.array(["é", "b c", ""]),
        np.array([b"z", b"a", b"m"]),
        np.array([5, 3, 4], object),
        np.array([1, "one", (1,)], object),
        np.array(list(Colour)),
        np.array([datetime.date(2020, month, 1) for month in (3, 1, 2)]),
        np.array(["2021", "2019", "2020"], "datetime64[D]"),
        pd.Categorical(["low", "high", "mid"]),
        pd.array([9, 8, 7], "Int64"),
    ],
)
def test_labels_come_back_as_given(labels, kernels):
    K, y = kernels
    expected = MKLClassifier("precomputed").fit(K, y).predict(K)
    model = MKLClassifier("precomputed").fit(K, labels[y])
    assert list(model.predict(K)) == list(labels[expected])
    assert model.score(K, labels[y]) == np.mean(expected == y)


def test_the_second_class_is_positive(kernels):
    K, y = kernels
    labels = np.where(y == 0, "yes", "no")
    model = MKLClassifier("precomputed").fit(K, labels)
    assert model.classes_.tolist() == ["no", "yes"]
    assert model.dual_coef_[0, y == 0].min() >= 0 >= model.dual_coef_[0, y != 0].max()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame, lambda Y: 2 * Y - 1])
def test_each_label_is_a_binary_task(form, table, kernels):
    K, Y = kernels[0], (table[0][:, [0, 1, 4]] > 0.5).astype(int)
    model = MKLClassifier("precomputed", class_weight="balanced", tol=1e-7)
    expected = np.transpose([model.fit(K, column).decision_function(K) for column in Y.T])
    assert_allclose(model.fit(K, form(Y)).decision_function(K), expected, atol=2e-3)
    assert_array_equal(model.predict(K) == 1, expected > 0)


@pytest.mark.parametrize("make", CLASSIFIERS)
def test_a_label_that_never_varies_is_predicted_as_it_was(make, kernels):
    K, y = kernels
    Y = np.column_stack([y < 0, y == 1, y >= 0])
    predicted = make("precomputed").fit(K, Y).predict(K)
    assert_array_equal(predicted[:, [0, 2]], Y[:, [0, 2]])
    assert np.mean(predicted == Y) > 0.95


@pytest.mark.parametrize("make", [*CLASSIFIERS, lambda **kw: MKLClassifier(p=[1, 2], **kw)])
def test_a_class_of_one_is_learned(make, table):
    X, y = np.vstack([table[0], np.full(6, 8)]), np.r_[table[1], 3]
    model = make(C=10).fit(X, y)
    assert model.predict(X[-1:] + 0.01) == 3
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("make", [*CLASSIFIERS, lambda **kw: MKLClassifier(p=[1, 2], **kw)])
def test_a_class_of_one_in_a_binary_task(make, table):
    X, y = np.vstack([table[0], np.full(6, 8)]), np.arange(91) == 90
    assert_array_equal(make(C=10).fit(X, y).predict(X), y)


def test_a_class_of_no_weight_is_left_out(kernels):
    K, y = kernels
    model = MKLClassifier("precomputed").fit(K, y, sample_weight=y != 1)
    assert model.classes_.tolist() == [0, 2] and not model.dual_coef_[:, y == 1].any()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (np.zeros_like, "one class"),
        (lambda y: y + 0.5, "continuous.*MKLRegressor"),
        (lambda y: (y + 0.5).astype(object), "continuous"),
        (lambda y: np.column_stack([y, y]), "0/1 matrix"),
        (lambda y: np.zeros((90, 2)), "one class"),
        (lambda y: np.where(y == 0, np.nan, y), "NaN"),
        (lambda y: np.array(["a", "b", None])[y], "missing"),
        (lambda y: ["a", "b", np.nan] * 30, "missing"),
        (lambda y: [[0, 1], [2], []] * 30, "differ in length.*MultiLabelBinarizer"),
        (lambda y: y[1:], "90 samples.*89"),
    ],
)
def test_bad_targets_are_named(change, cause, kernels):
    with pytest.raises(ValueError, match=cause):
        MKLClassifier("precomputed").fit(kernels[0], change(kernels[1]))
