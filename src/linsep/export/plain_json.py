"""Any model as one JSON document, for people and for programs in other languages."""

import json
from typing import Any

import numpy as np

from linsep import __version__
from linsep.model.file.documents import to_document
from linsep.model.fitted import Fitted

FORMAT, VERSION = "linsep export", 1


def to_json(model: Fitted) -> str:
    """Return the model file's document with its arrays written out, and the features' names."""
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"linsep {__version__}",
        "classes": model.classes,
        "features": list(model.recipe.names),
        "model": to_document(model, _written_out),
    }
    return json.dumps(document, allow_nan=False) + "\n"


def _written_out(array: np.ndarray) -> Any:
    if array.dtype == np.uint64:  # hashes, which a reader's doubles would round
        return array.astype(str).tolist()
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        return np.where(np.isfinite(array), array.astype(object), array.astype(str)).tolist()
    return array.tolist()
