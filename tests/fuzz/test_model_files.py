"""An edited model file is refused, or is a model that works. Only InputError may come of it."""

import io
import json
import random
import zipfile
from collections import defaultdict
from contextlib import suppress
from functools import cache, reduce
from operator import getitem
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import linsep
from linsep import InputError
from linsep.classifiers.catalogue import MODELS

SAVED = Path(__file__).parents[1] / "saved_models" / "format_1"
NAN, INFINITY = ({"@type": "float", "value": value} for value in ("nan", "inf"))
WORDS = [
    *("", "age", "region", "note", "(", "%", "date:%", "^.*$", "\ud800", "\0", "keep", "firth"),
    *("ordinal", "conditional", "independent", "probit", "(missing)", "(score)"),
]
ODDITIES = [
    *(None, True, False, 0, 1, -1, 10**30, 0.5, -1e308, 1e308, [], {}, [[]], [0], ["age"]),
    *(NAN, INFINITY, {"@type": "os.system"}, *WORDS),
]
ARRAY_EDITS = [
    lambda array: array[:-1],
    lambda array: array[..., :0],
    lambda array: array[::-1],
    lambda array: array.T,
    lambda array: array[np.newaxis],
    lambda array: array.ravel()[:1].reshape(()) if array.size else array,
    lambda array: np.concatenate([array, array]),
    lambda array: np.zeros_like(array),
    lambda array: np.full(array.shape, np.nan),
    lambda array: np.full(array.shape, 1e308),
    lambda array: np.full(array.shape, -1).astype(array.dtype),
    lambda array: (array * 100).astype(array.dtype),
    *(lambda array, t=dtype: array.astype(t) for dtype in (bool, "i1", "u8", "f2", "f4", ">f8")),
]


USES = [
    lambda model, rows: model.export("sql", dialect="duckdb"),
    lambda model, rows: model.export("onnx"),
    lambda model, rows: model.export("json"),
    lambda model, rows: model.predict(rows),
    lambda model, rows: model.predict_top(rows),
    lambda model, rows: model.predict_interval(rows),
    lambda model, rows: model.predict_points(rows),
    lambda model, rows: model.explain(rows),
    lambda model, rows: model.drift(rows),
    lambda model, rows: str(model.evaluate(rows)),
    lambda model, rows: model.evaluate(rows, by="owner"),
    lambda model, rows: model.evaluate(rows, cv=2),
    lambda model, rows: model.coefficients(),
    lambda model, rows: model.tests(),
    lambda model, rows: model.strongest(),
    lambda model, rows: model.importance(),
    lambda model, rows: model.shape("age"),
    lambda model, rows: model.scorecard(),
    lambda model, rows: model.variances(),
    lambda model, rows: model.group_effects(),
    lambda model, rows: model.contrast({"age": 50}, {"age": 40}),
    lambda model, rows: linsep.load(model.save()),
]

pytestmark = pytest.mark.filterwarnings("ignore")


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def places_in(node, trail=(), field=None):
    """Each value's field, such as ("hats", "knots"), its trail of keys, and the value itself."""
    for key in node if isinstance(node, dict) else range(len(node)):
        is_field = "@type" in node and key != "@type"
        own = (node["@type"], key) if is_field else field
        yield own, (*trail, key), node[key]
        if isinstance(node[key], dict | list):
            yield from places_in(node[key], (*trail, key), own)


@cache
def places_by_field():
    """A field is drawn first, so that a rare kind of object is edited as often as a common one."""
    places = defaultdict(lambda: defaultdict(list))
    for path in sorted(SAVED.glob("*.linsep")):
        for field, trail, value in places_in(json.loads(members_of(path)["model.json"])):
            places[field][path].append((trail, value))
    return [list(by_path.items()) for by_path in places.values()]


def altered(value, rng):
    """Mostly a value of the same type, which only the checks of consistency can refuse."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return rng.choice([0, -1, -value, value + 1, value * 1000, 10**30, 1e308, NAN, INFINITY])
    if isinstance(value, list):
        return rng.choice(
            [[], value[:-1], value[1:], value[::-1], value * 2, value[:1] * len(value)]
        )
    return rng.choice(ODDITIES if value is None else WORDS)


def edited(rng):
    """Return a saved model's path, and its bytes with one value changed."""
    kin = rng.choice(places_by_field())
    path, places = rng.choice(kin)
    (*trail, key), value = rng.choice(places)
    members = members_of(path)
    document = json.loads(members["model.json"])
    node, draw = reduce(getitem, trail, document), rng.random()
    if isinstance(value, dict) and "file" in value and draw < 0.8:
        array = np.load(io.BytesIO(members[value["file"]]))
        np.save(stream := io.BytesIO(), rng.choice(ARRAY_EDITS)(array))
        members[value["file"]] = stream.getvalue()
    elif draw < 0.5:
        node[key] = altered(value, rng)
    elif draw < 0.75:
        node[key] = rng.choice(rng.choice(kin)[1])[1]  # as another model has it
    elif draw < 0.9:
        node[key] = rng.choice(ODDITIES)
    else:
        del node[key]
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)
    return path, file.getvalue()


def summarise(model, rows):
    try:
        assert model.summary()
    except InputError as error:
        # A later release's kind of model predicts, and says why it has no summary.
        assert model.settings.model not in MODELS, f"A model that loads has no summary: {error}"


def score(model, rows):
    """Both ways of scoring give probabilities, and the same ones."""
    proba = model.predict_proba(rows)
    assert proba.shape == (6, len(model.classes))
    assert ((proba >= 0) & (proba <= 1)).all()
    lines = rows.read_text("utf-8").splitlines()
    singles = [line.partition(" ")[2] if "svm" in rows.name else json.loads(line) for line in lines]
    scorer = linsep.Scorer(model, compiled=False)
    assert np.allclose(scorer.predict_proba(singles), proba, atol=1e-6)
    assert len(scorer.predict(singles)) == 6


def test_edits(seeds):
    n_loaded, escaped = 0, {}
    for seed in seeds(250):
        path, content = edited(rng := random.Random(seed))
        try:
            model = linsep.load(content)
        except InputError:
            continue
        n_loaded += 1
        for use in (summarise, score, *rng.sample(USES, 4)):
            try:
                with suppress(InputError):
                    use(model, SAVED / f"rows.{'svm' if 'svmlight' in path.name else 'jsonl'}")
            except (Exception, pl.exceptions.PanicException) as error:
                escaped.setdefault(repr(error)[:80], (seed, path.name))
    assert not escaped
    assert n_loaded > 50
