"""A fitted model: a recipe and a rule, with all that a user can ask of the two."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from linsep.api.consistency import check_model
from linsep.api.evaluation import evaluate
from linsep.api.inference import InferenceMethods
from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.forks import require_polars_threads
from linsep.base.notices import Notice, warn
from linsep.classifiers.rules import Rule
from linsep.export.model_file import read_model, write_model
from linsep.features.errors import located
from linsep.features.footprint import Footprint
from linsep.features.recipe import Recipe
from linsep.features.responses import response_of
from linsep.features.target import Label
from linsep.features.usable_rows import only
from linsep.inference.estimates import Estimates
from linsep.pipeline.average_row import log_likelihood
from linsep.pipeline.results.prediction import Predictions, numbered_batches, open_new_rows
from linsep.pipeline.routes import Purpose, Route
from linsep.pipeline.rows.memory import rows_of
from linsep.pipeline.settings import Settings
from linsep.pipeline.training import Training
from linsep.present.evaluation import PrintableEvaluation
from linsep.present.summary import Summary, summarise
from linsep.readers import Reading, Table
from linsep.selection.priors import Prior, prior_of
from linsep.sources.source import Block, Source

FilePath = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Model(InferenceMethods):
    """What `linsep.fit` and `linsep.load` return. It holds no training rows.

    Wherever a method takes `data`, that is a path, a glob or a frame. Columns are matched by
    name and read as they were in training.

    Attributes
    ----------
    classes : list
        The labels, in the order of `predict_proba`'s columns: the baseline first and, of two,
        the positive class last.
    notices : tuple of Notice
        All that the user should know about the fit; each has `kind`, `columns` and `message`.
    purpose : {"effects", "prediction"}
        Which of the two the fit served.
    route : Route or None
        The penalty of a logistic model, its `C`, and why it was taken.
    threshold : float or None
        The probability above which `predict` gives the positive class, if costs have set one.
    training : Training
        How many rows and which columns were used.
    recipe, rule, settings, estimates, reading
        How columns become features; the fitted parameters; the arguments of the fit; the
        uncertainty of an unpenalised one; and how the training file was written.
    """

    recipe: Recipe
    rule: Rule
    settings: Settings
    route: Route | None
    training: Training
    estimates: Estimates | None = None
    notices: tuple[Notice, ...] = ()
    threshold: float | None = None
    reading: Reading = field(default_factory=Reading)

    @property
    def classes(self) -> list[Label]:
        """The labels, in the order of `predict_proba`'s columns."""
        return list(self.recipe.target.classes)

    @property
    def purpose(self) -> Purpose:
        """Whether the fit was made to estimate "effects", or for "prediction"."""
        return (self.route and self.route.purpose) or "prediction"

    @property
    def prior(self) -> Prior | None:
        """The Gaussian or Laplace prior that the penalty stands for, if there is one."""
        route = self.route
        return prior_of(route.C, route.l1_ratio) if route and route.C else None

    def predict(self, data: Any, **options: Any) -> Array:
        """Return a label for every row, in order. See `predict_proba`."""
        predictions = self.predictions(data, **options)
        codes = np.concatenate([self.decide(proba) for _, proba in predictions])
        warn(predictions.notices)
        return np.array(self.classes)[codes]

    def predict_proba(self, data: Any, **options: Any) -> Array:
        """Return a row of probabilities for every row, with a column for each of `classes`.

        A gap gets the effect learned for its column's gaps, and an unseen level the average effect
        of the training levels; a `LinsepWarning` says where. The options are `memory`, the budget
        for a batch, and those of `linsep.fit` for reading a file.
        """
        predictions = self.predictions(data, **options)
        proba = np.concatenate([proba for _, proba in predictions])
        warn(predictions.notices)
        return proba

    def predictions(
        self,
        data: Any,
        *,
        keep: Sequence[str] = (),
        memory: int | str | None = None,
        **options: Any,
    ) -> Predictions:
        """Iterate over pairs of a batch, with the columns in `keep`, and its probabilities."""
        as_written = set(keep).difference(self.recipe.inputs)
        table = self.table(data, as_written=as_written, **options)
        return Predictions(table, self.recipe, self.rule, keep, memory)

    def decide(self, proba: Array) -> Array:
        """Return the place in `classes` of the class to predict for each row of probabilities."""
        if self.threshold is None:
            return proba.argmax(axis=1)
        return (proba[:, 1] > self.threshold).astype(np.intp)

    def with_costs(self, false_positive: float, false_negative: float) -> "Model":
        """Return this model with the threshold at which the two errors cost least (PRML 1.5.2)."""
        costs = Settings.of(costs=(false_positive, false_negative))
        if len(self.classes) != 2:
            raise InputError(f"Costs are for two classes, and there are {len(self.classes)}.")
        settings = replace(self.settings, costs=costs.costs)
        return replace(self, settings=settings, threshold=costs.threshold)

    def evaluate(
        self,
        data: Any,
        *,
        cv: int | None = None,
        groups: str | None = None,
        memory: int | str | None = None,
        **read_options: Any,
    ) -> PrintableEvaluation:
        """Score the model on labelled rows.

        Parameters
        ----------
        data : path or frame
            New rows, which are read in batches. Scores on the training rows are marked as such.
        cv : int, optional
            Cross-validate with this many folds instead: each row is scored by a model with the
            same settings that learned everything, from levels to penalty, from the other folds.
            The folds follow the fit's `cluster`, `strata` and `time`.
        groups : str, optional
            With `cv`, a column whose equal values keep rows in one fold; by default the fit's.
        memory : int or str, optional
            The budget for data.
        **read_options
            Those of `linsep.fit` for reading a file.

        Returns
        -------
        Evaluation
            Log loss, accuracy, AUC, precision, recall, Brier score, calibration and the confusion
            matrix. Print it, or read its attributes.
        """
        return evaluate(self._with_budget(memory), self.table(data, **read_options), cv, groups)

    def summary(self) -> Summary:
        """Return what was read, what was fitted, the coefficients and the notices, as text."""
        require_polars_threads()
        return summarise(self)

    def explain(self, data: Any, top: int | None = None, **options: Any) -> pl.DataFrame:
        """Return each feature's share of each row's score; the `top` largest, if that is given.

        With `contrast=True` the score is that of the predicted class against the runner-up.
        """
        from linsep.pipeline.results.explain import explain

        return explain(self, data, top=top, **options)

    def strongest(self, n: int = 10) -> pl.DataFrame:
        """Return the `n` features that speak most for each class."""
        from linsep.pipeline.results.explain import strongest

        require_polars_threads()
        return strongest(self, n)

    def save(self, path: FilePath) -> None:
        """Write the model to a file. If that fails, an older file of that name stays whole."""
        write_model(self, path)

    def report(
        self,
        path: FilePath,
        data: Any = None,
        *,
        memory: int | str | None = None,
        **read_options: Any,
    ) -> None:
        """Write a self-contained HTML report, with the model's performance on `data`."""
        from linsep.report.page import write_report

        require_polars_threads()
        write_report(self._with_budget(memory), path, data, **read_options)

    def export(self, format: str, path: FilePath | None = None, **options: Any) -> str | bytes:
        """Return the model as "sql" (with a `dialect`), "onnx" or "json"; write it to `path`."""
        from linsep.export.formats import export

        return export(self, format, path, **options)

    def refit(self, data: Any, **read_options: Any) -> "Model":
        """Fit other rows with the same settings, learning everything anew from them."""
        from linsep.api.fit_steps import fit_rows, settings_to_refit

        settings, roles = settings_to_refit(self, self.settings)
        table = self.table(data, **read_options)
        with rows_of(table, roles.wanted, settings) as rows:
            model = fit_rows(rows, roles, settings, table)
        return replace(model, threshold=self.threshold, reading=self.reading)

    def table(self, data: Any, **options: Any) -> Table:
        """Open data so that it is read as the training rows were."""
        return open_new_rows(data, self.reading, self.recipe, **options)

    def frame(
        self, data: Any, columns: Sequence[str] | None = None, **options: Any
    ) -> pl.DataFrame:
        """Read some columns; by default, those that prediction needs."""
        return self.table(data, **options).frame(self.recipe.inputs if columns is None else columns)

    def training_blocks(
        self, data: Any, extra: Sequence[str] = ()
    ) -> Iterator[tuple[pl.DataFrame, Block]]:
        """Yield the rows that training would use, with the `extra` columns, and their block."""
        table, n_kept = self.table(data), 0
        columns, footprint = [*self.recipe.training_inputs, *extra], Footprint(self.recipe)
        for start, frame in numbered_batches(table, columns, self.settings.memory, footprint):
            with located(table.where, start):
                kept, block = self.recipe.kept(frame), self.recipe.block(frame, n_kept)
            n_kept += block.n_rows
            yield only(frame, kept), block

    def training_source(self, data: Any) -> Source:
        """Rebuild the source that was fitted, and refuse any other rows."""
        table = self.table(data)
        with rows_of(table, self.recipe.training_inputs, self.settings) as rows:
            source = rows.source(self.recipe)
        source.weight_type = self.training.weight_type
        n_rows = source.n_rows // response_of(self.recipe.target).cases_per_row
        if self.training.matches(n_rows, source.sum_over(log_likelihood, self.rule)):
            return source
        difference = "other values than the fit had"
        if n_rows != self.training.n_rows:
            difference = f"{n_rows:,} usable rows, where the fit had {self.training.n_rows:,}"
        raise InputError(
            f"This needs the training rows ({self.training.origin}), but {table.name} has "
            f"{difference}."
        )

    def _with_budget(self, memory: int | str | None) -> "Model":
        """A model keeps no budget, so work that has one is done by a copy that does."""
        if memory is None:
            return self
        return replace(self, settings=replace(self.settings, memory=memory))

    def __repr__(self) -> str:
        return (
            f"<linsep.Model: {self.settings.model} for {self.recipe.target.name!r}, "
            f"{len(self.classes)} classes, {self.recipe.n_columns:,} features>"
        )


def load(path: FilePath) -> Model:
    """Read a model that `Model.save` wrote. The file is data only, so loading it runs nothing.

    Raises
    ------
    InputError
        If the file is damaged, or is of a newer version of the format.
    """
    return read_model(path, Model, check_model)
