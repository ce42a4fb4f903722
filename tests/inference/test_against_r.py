"""Every field of R's logistic, multinomial and Firth fits, from the CSV files themselves."""

import numpy as np
import polars as pl
import pytest
from reference import cases

import linsep

ORDINARY = ("logistic_*", "multinomial_[hiv]*")


def fitted(case, tmp_path):
    """Return the model and the file that it was fitted to."""
    data, target = case.csv, case["target"]
    if len(rows := case.training_rows()) < case["n_rows"]:
        case.table()[rows].write_csv(data := tmp_path / "training.csv")
    reference = {name: coding["reference"] for name, coding in case["categorical"].items()}
    if "successes" in target:
        outcome = f"cbind({target['successes']}, {target['failures']})"
    else:
        outcome = target["column"]
        reference[outcome] = target["baseline"]
    model = linsep.fit(
        data,
        formula=f"{outcome} ~ {' + '.join(case['terms'])}",
        penalty="firth" if case["kind"] == "firth" else "none",
        reference=reference,
        weights=case.get("frequency_weights"),
        offset=case.get("offset"),
    )
    model.save(tmp_path / "model.linsep")
    return linsep.load(tmp_path / "model.linsep"), data


def in_order(case, table, *columns):
    """Pick columns in R's order of classes and terms."""
    rows = {(str(row["class"]), row["term"]): row for row in table.iter_rows(named=True)}
    classes = case["target"].get("classes", [None, str(table["class"][0])])[1:]
    values = [
        [[rows[label, name][column] for column in columns] for name in case.expected["names"]]
        for label in classes
    ]
    return np.squeeze(values)


def assert_tests_match(case, table):
    want = case.expected["lr_tests"]
    got = pl.DataFrame({"term": want["terms"]}).join(table, "term", maintain_order="left")
    assert set(table.drop_nulls()["term"]) == set(want["terms"])
    assert got["df"].to_list() == want["df"]
    case.assert_close(got["statistic"].to_numpy(), want["statistic"], 1e-7)
    case.assert_close(np.log(got["p_value"].to_numpy()), np.log(want["p"]), 1e-7)


@cases(*ORDINARY, "firth_*")
def test_every_field(case, tmp_path):
    model, data = fitted(case, tmp_path)
    want, table, statistics = case.expected, model.coefficients(), model.estimates.statistics
    columns = {"coef": ["estimate"], "se": ["std_error"], "z": ["z"], "p": ["p_value"]}
    columns |= {"wald_ci": ["ci_low", "ci_high"], "p_penalised_lr": ["p_value"]}
    errors = {f"se_{cov}": {"cov": cov} for cov in ("hc0", "hc1", "hc3", "augmented")}
    errors["se_cluster_g"] = {"cluster": case.get("cluster")}
    errors["se_cluster_gn"] = {"cluster": case.get("cluster"), "cov": "hc1"}

    for field, value in want.items():
        if field in columns:
            case.assert_close(in_order(case, table, *columns[field]), value)
        elif field in errors:
            robust = model.coefficients(data, **errors[field])
            case.assert_close(in_order(case, robust, "std_error"), value)
        elif field == "se_cluster_plain":
            scaled = in_order(case, model.coefficients(data, cluster=case["cluster"]), "std_error")
            case.assert_close(scaled * np.sqrt(1 - 1 / want["n_clusters"]), value)
        elif field == "profile_ci":
            profiled = model.coefficients(data, interval="profile")
            case.assert_close(in_order(case, profiled, "ci_low", "ci_high"), value, 1e-7)
        elif field == "cov":
            order = [table["term"].to_list().index(name) for name in want["names"]]
            case.assert_close(model.covariance()[np.ix_(order, order)], value)
        elif field == "aliased":
            assert table.filter(pl.col("estimate").is_null())["term"].to_list() == value
        elif field == "lr_tests":
            assert_tests_match(case, model.tests(data))
        elif field == "ame":
            effects = {row[1]: row[2:4] for row in model.effects(data).rows()}
            got = np.array([effects[name] for name in value["names"]]).T
            case.assert_close(got, [value["estimate"], value["se"]], case["rtol_by_field"]["ame"])
        elif field == "predictions":
            names = [str(label) for label in model.classes]
            order = [names.index(label) for label in case["target"].get("classes", names)]
            case.assert_close(
                model.predict_proba(case.csv)[value["rows"]][:, order], value["proba"]
            )
        elif field not in ("names", "n_clusters"):
            assert getattr(statistics, field) == pytest.approx(value, rel=case["rtol"]), field
