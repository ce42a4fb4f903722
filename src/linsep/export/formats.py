"""Export a model by the name of a format."""

import os
from typing import Any

from linsep.base.atomic import replacing
from linsep.base.errors import InputError
from linsep.export.onnx_graph import to_onnx
from linsep.export.plain_json import to_json
from linsep.export.scoring import scoring_of
from linsep.export.sql import to_sql
from linsep.inference.scorecard import scorecard_asked
from linsep.model.fitted import Fitted

_OPTIONS = {"sql": ("dialect", "table", "keep", "scorecard", "reasons"), "onnx": (), "json": ()}


def export(
    model: Fitted, format: str, path: str | os.PathLike[str] | None = None, **options: Any
) -> str | bytes:
    """Return the text of "sql" or "json", or the bytes of "onnx", and write that to `path`."""
    if format not in _OPTIONS:
        raise InputError(f"The format must be sql, onnx or json, not {format!r}.")
    if strangers := [name for name in options if name not in _OPTIONS[format]]:
        allowed = ", ".join(_OPTIONS[format]) or "none"
        raise InputError(f"{strangers[0]} is not an option of {format}, which has {allowed}.")
    result: str | bytes
    if format == "json":
        result = to_json(model)
    else:
        asked = scorecard_asked(model, options.pop("scorecard", None), options.pop("reasons", None))
        scoring = scoring_of(model, *asked)
        result = to_sql(scoring, **options) if format == "sql" else to_onnx(scoring)
    if path is not None:
        with replacing(path) as file:
            file.write(result.encode() if isinstance(result, str) else result)
    return result
