"""Write the saved models that `format_1` lacks. One that is there must never be written again.

Run it from that folder, so that no model holds a machine's path: `python ../add_models.py`.
"""

import json
import warnings
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import linsep

TABLE = {"features": ["age", "income", "region", "owner"]}
TEXT = {"target": "status", "features": ["note"], "text": ["note"], "C": 3}
WORDS = {"char_ngram_range": None, "ngram_range": (1, 1)}
LEXICONS = {"positive": ["good", "on time"], "negative": ["late", "bad"]}
OTHERS = ("lda", "qda", "fisher", "least-squares", "perceptron", "naive-bayes", "svm")

FITS = {
    "cross": {"formula": "status ~ region + factor(income):region:owner:factor(trials)", "C": 1},
    "logistic": {"target": "status", **TABLE},
    "softmax": {"target": "grade", **TABLE, "penalty": "none"},
    **{name: {"target": "status", **TABLE, "model": name} for name in OTHERS},
    **{f"{name}-3": {"target": "grade", **TABLE, "model": name} for name in OTHERS},
    "probit": {"formula": "status ~ age + region", "model": "probit"},
    "cloglog": {"formula": "status ~ age + offset(log(weight))", "model": "cloglog"},
    "ordinal": {"formula": "grade ~ cut(age, c(35, 50)) + region", "model": "ordinal"},
    "conditional": {"formula": "status ~ age + region + strata(trials, owner)"},
    "random-intercepts": {"formula": "status ~ age + (1 | region / owner) + (1 | trials)"},
    "bounds": {"formula": "status ~ age + region", "bounds": {"age": (None, -0.5)}},
    "additive": {
        "target": "grade",
        "features": ["age", "owner", "opened"],
        "model": "additive",
        "interactions": [("age", "owner")],
    },
    "scorecard": {"target": "status", **TABLE, "model": "additive", "bins": True},
    "monotone": {
        "target": "status",
        "features": ["age", "income"],
        "model": "additive",
        "interactions": [("age", "income")],
        "monotone": {"age": -1},
    },
    "smooth": {"formula": "status ~ s(age) + region"},
    "recalibrated": {"target": "status", **TABLE, "penalty": "l2"},
    "l2-imputed": {"target": "status", **TABLE, "penalty": "l2"},
    "posterior": {"target": "grade", **TABLE, "penalty": "l2", "C": 1},
    "l1-softmax": {"target": "grade", **TABLE, "penalty": "l1", "C": 1},
    "elastic-net": {"target": "status", **TABLE, "penalty": "elasticnet", "C": 0.5},
    "firth": {"formula": "status ~ age + arrears"},
    "separated": {"formula": "status ~ age + arrears", "penalty": "none"},
    "aliased": {"formula": "status ~ age + I(2 * age) + region - 1"},
    "formula": {
        "formula": "status ~ spline(age, 3) + region * owner + opened + log(income):owner "
        "+ offset(weight / 10)",
        "positive": "bad",
        "reference": {"region": "south"},
    },
    "bases": {"formula": "status ~ poly(age, 2) + bs(income, 4) + gaussian(weight, 3) + C(trials)"},
    "b-splines": {"formula": "status ~ ns(age, 3) + bs(log(income), 4)", "C": 1},
    "comparisons": {
        "formula": "I(grade > 0) ~ I(age > 50 | region == 'north') "
        "+ factor(trials) + trials:weight",
        "C": 1,
    },
    "grouped": {"formula": "cbind(hits, trials - hits) ~ age + region"},
    "weighted": {"target": "owner", "features": ["age", "at"], "weights": "weight"},
    "inferred": {"target": "status", "ignore": ["note", "grade", "hits", "arrears"]},
    "costs": {"target": "status", **TABLE, "costs": (1, 4)},
    "vector": {"target": "status", "features": ["embedding"]},
    "wide-qda": {"target": "status", "features": ["note"], "text": ["note"], "model": "qda"},
    "text": TEXT,
    "text-softmax": TEXT | {"target": "grade", "features": ["note", "age"], "text_options": WORDS},
    "text-hashed": TEXT | {"text_options": {"n_features": 64}},
    "text-sparse": TEXT | {"penalty": "l1", "text_options": {"n_features": 1024}},
    "text-pruned": TEXT,
    "text-whitespace": TEXT | {"text_options": {"tokenizer": "whitespace", "weighting": "nb"}},
    "text-designed": TEXT
    | {"text_options": {"preset": "sentiment", "lexicons": LEXICONS, "patterns": {"sum": r"\d+"}}},
    "text-templates": TEXT | {"text_options": {"templates": ["word[-1]", "shape[1]"]}},
    "naive-bayes-mixed": {
        "target": "grade",
        "features": ["age", "region", "note"],
        "text": ["note"],
        "model": "naive-bayes",
        "text_options": WORDS,
    },
    "svmlight": {},
    "survey": {
        "formula": "status ~ age + region",
        "weights": "weight",
        "cluster": "trials",
        "strata": "owner",
    },
    "stated": {"target": "status", **TABLE, "time": "opened", "class_weight": {"bad": 2}},
    "average-row": TEXT | {"features": ["age", "region", "note"], "text_options": WORDS},
    "multilabel": {"target": "tags", "features": ["age", "region"]},
    "multilabel-text": TEXT | {"target": "tags", "text_options": WORDS},
    "abstaining": {"target": "grade", "features": ["age", "region"]},
}
FITS["wide-qda"]["text_options"] = {"n_features": 512}


def loans(seed, n_rows):
    rng = np.random.default_rng(seed)
    age, region = rng.integers(20, 70, n_rows), rng.choice(["east", "north", "south"], n_rows)
    score = (age - 45) / 20 + (region == "north") + rng.logistic(size=n_rows)
    is_bad, trials = score > 0.3, rng.integers(3, 6, n_rows)
    words = np.array([["good", "on time", "Café", "順調"], ["late", "bad!", "no 2", "遅れ"]])
    notes = words[
        (is_bad[:, None] ^ (rng.random((n_rows, 2)) < 0.2)) * 1, rng.integers(4, size=(n_rows, 2))
    ]
    return pl.DataFrame(
        {
            "id": range(n_rows),
            "age": pl.Series(age).scatter([1], None),
            "income": rng.lognormal(10, 0.4, n_rows).round(),
            "region": pl.Series(region).scatter([2], None),
            "owner": rng.random(n_rows) < 0.5,
            "opened": [
                date(2020, 1, 1) + timedelta(int(k)) for k in rng.integers(900, size=n_rows)
            ],
            "at": [f"{k // 60}:{k % 60:02}" for k in rng.integers(1440, size=n_rows)],
            "arrears": is_bad & (rng.random(n_rows) < 0.2),
            "weight": rng.uniform(0.5, 2, n_rows).round(2),
            "trials": trials,
            "hits": rng.binomial(trials, 1 / (1 + np.exp(-score))),
            "embedding": rng.normal(is_bad[:, None], 1, (n_rows, 2)).round(2).tolist(),
            "note": [f"I [[said]] {first} {second}" for first, second in notes],
            "status": np.where(is_bad, "bad", "good"),
            "grade": np.digitize(score, [-0.5, 1]),
        }
    )


def with_tags(frame):
    is_tagged = {"bad": pl.col("status") == "bad", "owner": "owner", "low": pl.col("grade") == 0}
    tags = (pl.when(condition).then(pl.lit(tag)) for tag, condition in is_tagged.items())
    return frame.with_columns(tags=pl.concat_list(tags).list.drop_nulls())


def write_rows(frame, stem):
    frame.write_ndjson(f"{stem}.jsonl")
    rows = frame.select(pl.col("status") == "bad", "weight", "trials").rows()
    Path(f"{stem}.svm").write_text("".join(f"{y:d} 1:{a} 7:{b}\n" for y, a, b in rows))


if __name__ == "__main__":
    warnings.simplefilter("ignore", linsep.LinsepWarning)
    write_rows(loans(0, 120), "training")
    if not Path("rows.jsonl").exists():
        new = loans(1, 6)
        write_rows(new.with_columns(new["region"].scatter(3, "west")), "rows")
    for name, options in FITS.items():
        if not Path(f"{name}.linsep").exists():
            suffix = "svm" if name == "svmlight" else "jsonl"
            data = loans(0, 8) if name == "wide-qda" else f"training.{suffix}"
            if options.get("target") == "tags":
                data = with_tags(pl.read_ndjson(data))
            model = linsep.fit(data, **options)
            if name == "abstaining":
                model = model.with_abstain(data, precision=0.55)
            if name == "recalibrated":
                model = model.recalibrate(loans(2, 300))
            if name == "text-pruned":
                model = model.prune("10KB")
            model.save(f"{name}.linsep")
            answers = {
                "rows": f"rows.{suffix}",
                "labels": np.array(model.predict(f"rows.{suffix}"), object).tolist(),
                "probabilities": model.predict_proba(f"rows.{suffix}").tolist(),
                "estimates": None,
            }
            if model.estimates or model.posterior:
                table = model.coefficients().select("estimate", "std_error", "ci_low", "ci_high")
                answers["estimates"] = table.to_numpy().astype(str).tolist()  # some are infinite
            Path(f"{name}.json").write_text(json.dumps(answers) + "\n")
    for path in Path().glob("training.*"):
        path.unlink()
