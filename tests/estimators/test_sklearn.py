"""The estimators inside scikit-learn's own checks and tools."""

import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from kernelweave import (
    AlignmentMKLClassifier,
    Kernel,
    LeaveOneOutMKLClassifier,
    LPBetaClassifier,
    MKLClassifier,
    MKLRegressor,
    PerSampleMKLClassifier,
)

CLASSIFIERS = [
    MKLClassifier,
    PerSampleMKLClassifier,
    LeaveOneOutMKLClassifier,
    AlignmentMKLClassifier,
    LPBetaClassifier,
]
ESTIMATORS = [*CLASSIFIERS, MKLRegressor]


@parametrize_with_checks(
    [make(kernels) for make in ESTIMATORS for kernels in (None, "precomputed")]
    + [MKLClassifier(["rbf", "linear"], p=[1.5, 2], cv=2, shared=True)]
    + [PerSampleMKLClassifier(algorithm="printed")]
)
@pytest.mark.filterwarnings("ignore:.*Rounding to integers", "ignore:.*did not converge")
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("make", ESTIMATORS)
def test_no_tag_switches_checks_off(make):
    tags = get_tags(make())
    assert not (tags._skip_test or tags.no_validation or tags.non_deterministic)
    assert not (tags.classifier_tags or tags.regressor_tags).poor_score
    assert tags.input_tags.two_d_array and tags.input_tags.sparse


@pytest.mark.parametrize("make", [MKLClassifier, MKLRegressor])
def test_column_names_are_checked(make):
    check_dataframe_column_names_consistency(make.__name__, make())


@pytest.mark.parametrize(
    "make", [*CLASSIFIERS, partial(PerSampleMKLClassifier, algorithm="printed", max_rounds=3)]
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_cross_validation_slices_a_stack(make, kernels):
    K, y = kernels
    model, folds = make("precomputed"), StratifiedKFold(3)
    by_hand = [
        clone(model).fit(K[train][:, train], y[train]).score(K[test][:, train], y[test])
        for train, test in folds.split(K, y)
    ]
    assert_array_equal(cross_val_score(make_pipeline(model), K, y, cv=folds), by_hand)
    assert np.mean(by_hand) > 0.7


@pytest.mark.parametrize("precomputed", [False, True])
def test_grid_search_and_calibration(precomputed, table, kernels):
    X, y = kernels if precomputed else table
    model = MKLClassifier("precomputed" if precomputed else [("rbf", slice(3)), "linear"])
    search = GridSearchCV(model, {"p": [1, 2], "C": [0.1, 1]}, cv=3, error_score="raise")
    assert search.fit(X, y).best_score_ > 0.85
    calibrated = CalibratedClassifierCV(model, ensemble=False, cv=3).fit(X, y)
    probabilities = calibrated.predict_proba(X[:30])
    assert_allclose(probabilities.sum(axis=1), 1)
    assert np.mean(probabilities.argmax(axis=1) == y[:30]) > 0.85


@pytest.mark.parametrize("make", ESTIMATORS)
def test_threads_and_progress_change_no_result(make, table, capsys):
    X, y = table
    quiet = make().fit(X, y)._scores(X)
    assert capsys.readouterr().err == ""
    assert_array_equal(make(n_jobs=3, progress=True).fit(X, y)._scores(X), quiet)
    assert "Kernels" in capsys.readouterr().err


def test_clone_and_pickle_keep_a_kernel_list(table):
    X, y = table
    model = MKLClassifier([Kernel("rbf", np.arange(3), width=2), ("poly", slice(3, 6))]).fit(X, y)
    for other in (clone(model).fit(X, y), pickle.loads(pickle.dumps(model))):
        assert_array_equal(other.decision_function(X), model.decision_function(X))


def test_the_package_imports_scikit_learn_only_on_use():
    code = "import sys, kernelweave.kernels.memory; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
