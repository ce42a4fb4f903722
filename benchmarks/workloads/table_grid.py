"""Every job of `linsep.fit`, a model and the command line, beside a scikit-learn pipeline."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import datasets, pipelines
from benchmarks.workload import Contender, Workload, unchanged
from benchmarks.workloads.tables import PENGUINS, process

EXPLAINED_ROWS = 1000


def penguins() -> Any:
    import pandas as pd

    return pd.read_csv(PENGUINS).rename(columns={"sex": "y"}).dropna(subset="y")


def made_up(n_rows: int, n_numbers: int, levels: list[int], n_classes: int) -> Any:
    """Numbers of many scales, the first with gaps, and strings whose levels are unevenly common."""
    import pandas as pd

    rng = np.random.default_rng(7)
    numbers = rng.standard_normal((n_rows, n_numbers))
    scores = numbers @ rng.normal(0, n_numbers**-0.5, (n_numbers, n_classes))
    frame = pd.DataFrame((numbers + 2) * np.geomspace(1, 1000, n_numbers)).round(3).add_prefix("x")
    frame.loc[rng.random(n_rows) < 0.03, "x0"] = np.nan
    for j, count in enumerate(levels):
        codes = (count * rng.random(n_rows) ** 2).astype(int)
        scores += rng.normal(0, 0.4, (count, n_classes))[codes]
        frame[f"c{j}"] = np.array([f"level {code}" for code in range(count)])[codes]
    return frame.assign(y=np.argmax(scores + rng.gumbel(size=scores.shape), axis=1))


def sentences() -> Any:
    import pandas as pd

    texts, y = datasets.reviews("rotten_tomatoes")
    return pd.DataFrame({"text": texts, "y": y})


def tickets() -> Any:
    """Real sentences beside a made-up table. The label depends on both."""
    texts = sentences()
    frame = made_up(len(texts), 6, [4, 12], 2)
    return frame.assign(text=texts["text"], y=2 * texts["y"] + frame["y"])


class Input(NamedTuple):
    name: str
    label: str
    build: Callable[[], Any]
    has_text: bool = False

    def path(self) -> Path:
        name = f"table-{self.name}.csv"
        return datasets.cached_path(name, lambda path: self.build().to_csv(path, index=False))

    def frame(self) -> Any:
        import pandas as pd

        return pd.read_csv(self.path())


INPUTS = [
    Input("penguins", "333 penguins", penguins),
    Input(
        "survey", "20,000 x 18, 4 classes", partial(made_up, 20_000, 12, [2, 3, 5, 8, 12, 30], 4)
    ),
    Input("orders", "500,000 x 12", partial(made_up, 500_000, 8, [3, 10, 40, 150], 2)),
    Input("sentences", "8,530 sentences", sentences, has_text=True),
    Input("tickets", "sentences and 8 columns, 4 classes", tickets, has_text=True),
]
FITS: dict[str, dict[str, Any]] = {
    "logistic, no penalty": {"penalty": "none", "missing": "impute"},
    "logistic, C given": {"C": 1.0},
    "logistic, choosing C": {"penalty": "l2"},
    "naive Bayes": {"model": "naive-bayes"},
    "least squares": {"model": "least-squares", "C": 1.0},
    "LDA": {"model": "lda"},
    "QDA": {"model": "qda"},
}
NOT_FOR_TEXT = ("logistic, no penalty", "LDA", "QDA")


def fit_linsep(options: dict[str, Any], frame: Any) -> Any:
    import linsep

    return linsep.fit(frame, "y", **options)


class Fitted(NamedTuple):
    model: Any
    frame: Any
    folder: Any

    @property
    def file(self) -> Path:
        return Path(self.folder.name) / "model"


def fitted(is_ours: bool, frame: Any) -> Fitted:
    fit = fit_linsep if is_ours else pipelines.fit
    made = Fitted(fit({"C": 1.0}, frame), frame, tempfile.TemporaryDirectory())
    (save_linsep if is_ours else save_pickle)(made)
    return made


def save_linsep(made: Fitted) -> None:
    made.model.save(made.file)


def save_pickle(made: Fitted) -> None:
    made.file.write_bytes(pickle.dumps(made.model))


def load_linsep(made: Fitted) -> Any:
    import linsep

    return linsep.load(made.file)


def predict(made: Fitted, n_rows: int | None = None) -> Any:
    return made.model.predict_proba(made.frame[:n_rows])


Job = Callable[[Fitted], Any]
JOBS: dict[str, tuple[Job, Job]] = {
    "predict": (predict, predict),
    "predict one row": (partial(predict, n_rows=1), partial(predict, n_rows=1)),
    "evaluate": (
        lambda made: made.model.evaluate(made.frame[1:]),
        lambda made: pipelines.evaluate(made.model, made.frame[1:]),
    ),
    "explain": (
        lambda made: made.model.explain(made.frame[:EXPLAINED_ROWS]),
        lambda made: pipelines.explain(made.model, made.frame[:EXPLAINED_ROWS]),
    ),
    "save": (save_linsep, save_pickle),
    "load": (load_linsep, lambda made: pickle.loads(made.file.read_bytes())),
    "export ONNX": (
        lambda made: made.model.export("onnx"),
        lambda made: pipelines.to_onnx(made.model, made.frame),
    ),
}


def command(is_ours: bool, verb: str, paths: tuple[Path, Any]) -> None:
    data, model = paths[0], Path(paths[1].name) / "model"
    if not is_ours:
        process(pipelines.__file__, verb, model, data)
    elif verb == "fit":
        process("-m", "linsep", "fit", data, "--target", "y", "-C", 1, "-o", model)
    else:
        process("-m", "linsep", verb, model, data)


def with_model_file(is_ours: bool, data: Path) -> tuple[Path, Any]:
    paths = data, tempfile.TemporaryDirectory()
    command(is_ours, "fit", paths)
    return paths


def cell(grid: str, row: str, given: Input, load: Any, *contenders: Contender) -> Workload:
    name = "-".join([grid, *row.replace(",", "").lower().split(), given.name])
    title = {"table": "Fit a pandas frame", "model": "Use a model", "shell": "Whole commands"}[grid]
    return Workload(
        name,
        f"{title}: {row}, {given.label}",
        load,
        contenders,
        warm_up=None if grid == "shell" else unchanged,
        memory=grid != "shell",
        cell=(title, row, given.label),
    )


def workloads_for(given: Input) -> Iterator[Workload]:
    for row, options in FITS.items():
        if not (given.has_text and row in NOT_FOR_TEXT):
            ours = Contender("linsep", partial(fit_linsep, options))
            peer = Contender("scikit-learn", partial(pipelines.fit, options))
            yield cell("table", row, given, given.frame, ours, peer)
    for row, (our_job, their_job) in JOBS.items():
        if not (given.has_text and row == "export ONNX"):
            ours = Contender("linsep", our_job, prepare=partial(fitted, True))
            peer = Contender("scikit-learn", their_job, prepare=partial(fitted, False))
            yield cell("model", row, given, given.frame, ours, peer)
    for verb in "fit", "predict", "evaluate":
        contenders = [
            Contender(
                name, partial(command, is_ours, verb), prepare=partial(with_model_file, is_ours)
            )
            for name, is_ours in [("linsep", True), ("pandas and scikit-learn", False)]
        ]
        yield cell("shell", verb, given, given.path, *contenders)


WORKLOADS = [workload for given in INPUTS for workload in workloads_for(given)]
