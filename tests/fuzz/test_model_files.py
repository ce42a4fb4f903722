"""An edited model file is refused, or is a model that works. Only InputError may come of it."""

import io
import json
import random
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import linsep
from linsep import InputError
from linsep.classifiers.catalogue import MODELS

SAVED = Path(__file__).parents[1] / "saved_models" / "format_1"
ODDITIES = [
    *(None, True, False, 0, 1, -1, 10**30, 0.5, -1e308, 1e308, [], {}, [[]], [0], ["age"]),
    *("", "age", "region", "note", "(", "%", "date:%", "^.*$", "\ud800", "\0", "keep", "firth"),
    *({"@type": "float", "value": value} for value in ("nan", "inf")),
    {"@type": "os.system"},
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


def places_in(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places_in(node[key])


def edited(path, rng):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if rng.random() < 0.3:
        name, stream = rng.choice(list(members)[1:]), io.BytesIO()
        np.save(stream, rng.choice(ARRAY_EDITS)(np.load(io.BytesIO(members[name]))))
        return members | {name: stream.getvalue()}
    document = json.loads(members["model.json"])
    places = list(places_in(document))
    (node, key), (other, at) = rng.choice(places), rng.choice(places)
    if rng.random() < 0.15:
        del node[key]
    else:
        node[key] = json.loads(json.dumps(rng.choice([other[at], *rng.sample(ODDITIES, 3)])))
    return members | {"model.json": json.dumps(document)}


def use(path, rows):
    model = linsep.load(path)
    try:
        assert model.summary()
    except InputError as error:
        # A later release's kind of model predicts, and says why it has no summary.
        assert model.settings.model not in MODELS, f"A model that loads has no summary: {error}"
    with suppress(InputError):
        model.export("sql", dialect="duckdb")
    proba = model.predict_proba(rows)
    assert proba.shape == (6, len(model.classes))
    model.explain(rows)


@pytest.mark.filterwarnings("ignore")
def test_edits(seeds, tmp_path):
    paths, n_used, escaped = sorted(SAVED.glob("*.linsep")), 0, {}
    for seed in seeds(250):
        rng = random.Random(seed)
        path = rng.choice(paths)
        with zipfile.ZipFile(tmp_path / "edited", "w") as archive:
            for name, content in edited(path, rng).items():
                archive.writestr(name, content)
        try:
            use(tmp_path / "edited", SAVED / f"rows.{'svm' if 'svm' in path.name else 'jsonl'}")
            n_used += 1
        except InputError:
            pass
        except Exception as error:
            escaped.setdefault(repr(error)[:80], (seed, path.name))
    assert not escaped
    assert n_used > 10
