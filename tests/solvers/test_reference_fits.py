"""Logistic fits against R's, at the default tolerance."""

import warnings

import numpy as np
import pytest
from reference import cases

import linsep
from linsep import LogisticRegression


def assert_predicts_as_r_does(case, model, rtol=None):
    predictions = case.expected["predictions"]
    rows = predictions["rows"]
    offset = (
        case.table()[case["offset"]].cast(float).to_numpy()[rows] if case.get("offset") else None
    )
    case.assert_close(
        model.predict_proba(case.design()[0][rows], offset), predictions["proba"], rtol
    )


@cases("logistic_*")
@pytest.mark.parametrize("solver", ["auto", "irls"])
def test_two_classes(case, solver):
    X, y, extra = case.training()
    names = ["(Intercept)", *case.design()[1]]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = LogisticRegression(C=np.inf, solver=solver).fit(X, y, **extra)
    aliased = case.expected["aliased"]
    assert [w.category for w in caught] == [linsep.CollinearityWarning] * bool(aliased)
    found = dict(zip(names, np.append(model.intercept_, model.coef_), strict=True))
    assert all(found[name] == 0 for name in aliased)
    case.assert_close(np.array([found[n] for n in case.expected["names"]]), case.expected["coef"])
    assert_predicts_as_r_does(case, model)


@cases("multinomial_[hiv]*")
@pytest.mark.filterwarnings("error")
def test_several_classes(case):
    X, y, extra = case.training()
    model = LogisticRegression(C=np.inf).fit(X, y, **extra)
    table = np.column_stack([model.intercept_, model.coef_])
    case.assert_close(table[1:] - table[0], case.expected["coef"])
    assert_predicts_as_r_does(case, model)


@cases("ridge_*")
@pytest.mark.filterwarnings("error")
def test_ridge(case):
    X, y, _ = case.training()
    is_wide = X.shape[1] > len(y)
    model = LogisticRegression(C=1 / (len(y) * case["params"]["lambda"]))
    model.set_params(tol=1e-12 if is_wide else 1e-8).fit(X, y)
    table = np.column_stack([model.intercept_, model.coef_]).squeeze()
    case.assert_close(table, case.expected["coef"], 1e-6 if is_wide else None)
    assert_predicts_as_r_does(case, model, 1e-6 if is_wide else None)
