"""A fitted model: all that a user can ask of it.

Its base classes hold the methods of three other jobs. Each method imports the code that it
delegates to, so that loading and predicting import no fitting.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import polars as pl

from linsep.api.estimating import Estimating
from linsep.api.explaining import Explaining
from linsep.api.validating import Validating
from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.forks import require_polars_threads
from linsep.model.file.archive import FilePath, Saved, model_bytes, read_model, write_model
from linsep.pipeline.results.prediction import Predictions, check_readable, new_rows, predicted
from linsep.present.readable import readable
from linsep.readers import Table
from linsep.sources.source import Block, Source

if TYPE_CHECKING:
    from linsep.present.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class Model(Estimating, Explaining, Validating):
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
    route : PenaltyChoice or None
        The penalty of a logistic fit, its `C`, and why it was chosen.
    threshold : float or None
        The probability above which `predict` gives the positive class, if costs have set one.
    label_thresholds : ndarray or None
        Of a multilabel model, the probability above which `predict` gives each of `classes`.
    abstain_below : float or None
        The probability below which `predict` gives None, if `with_abstain` has set one.
    training : Training
        How many rows and which columns were used.
    recipe, rule, settings, estimates, reading
        How columns become features; the fitted parameters; the arguments of the fit; the
        uncertainty of an unpenalised one; and how the training file was written.
    """

    def predict(self, data: Any, **options: Any) -> Any:
        """Return an array with a label for every row, in order. See `predict_proba`.

        A model that abstains gives None for some rows. A multilabel model gives a list of lists.
        """
        parts = predicted(self, data, options, self.labels_of)
        return list(chain(*parts)) if self.is_multilabel else np.concatenate(parts)

    @readable
    def predict_top(self, data: Any, k: int = 3, **options: Any) -> pl.DataFrame:
        """Return each row's `k` likeliest classes. The options are those of `predict_proba`.

        Returns
        -------
        polars.DataFrame
            `row` (its position in `data`, from 0), `rank` (from 1), `class` and `probability`.
        """
        from linsep.pipeline.results.ranks import predict_top

        return predict_top(self, data, k, **options)

    def predict_proba(self, data: Any, **options: Any) -> Array:
        """Return a row of probabilities for every row, with a column for each of `classes`.

        A missing value gets the effect learned for those of its column, and an unseen level the
        average effect of the training levels; a `LinsepWarning` says where. The options are
        `memory`, the budget for a batch, and those of `linsep.fit` for reading a file. A string is
        a path; `linsep.Scorer` takes it for a document.
        """
        return np.concatenate(predicted(self, data, options, np.asarray))

    def predictions(
        self,
        data: Any,
        *,
        keep: Sequence[str] = (),
        memory: int | str | None = None,
        **options: Any,
    ) -> Predictions:
        """Iterate over pairs of a batch, with the columns in `keep`, and its probabilities."""
        return Predictions(self, data, keep, memory, **options)

    def with_costs(self, false_positive: float, false_negative: float) -> "Model":
        """Return this model with the threshold at which the two errors cost least (PRML 1.5.2)."""
        from linsep.pipeline.settings import checked_settings

        costs = checked_settings(costs=(false_positive, false_negative))
        settings = replace(self.settings, costs=costs.costs)
        if self.is_multilabel:
            thresholds = np.full(len(self.classes), costs.threshold)
            return replace(self, settings=settings, label_thresholds=thresholds)
        if len(self.classes) != 2:
            raise InputError(f"Costs are for two classes, and there are {len(self.classes)}.")
        return replace(self, settings=settings, threshold=costs.threshold)

    def with_abstain(
        self,
        data: Any,
        precision: float = 0.95,
        *,
        memory: int | str | None = None,
        **read_options: Any,
    ) -> "Model":
        """Return this model with the lowest threshold at which its answers reach a precision.

        `predict` then gives None where the predicted class is less probable than `abstain_below`.

        Parameters
        ----------
        data : path or frame
            Labelled rows, like those to come. The training rows are cross-validated. An answer is
            wrong for a row whose label training lacked.
        precision : float, default=0.95
            The share of the answers that must be right.
        memory, **read_options
            As for `evaluate`.
        """
        from linsep.pipeline.abstaining import abstaining_threshold

        table = self.table(data, **read_options)
        return replace(self, abstain_below=abstaining_threshold(self, table, precision, memory))

    def recalibrate(
        self, data: Any, *, memory: int | str | None = None, **read_options: Any
    ) -> "Model":
        """Return a model whose log odds have the slope and the intercept that best fit new rows.

        It ranks the rows as this one does, and has no standard errors. With more than two classes
        there is one slope, and an intercept or a threshold for each class.
        """
        from linsep.pipeline.results.recalibration import recalibrate

        return Model(**vars(recalibrate(self, self.table(data, **read_options), memory)))

    def summary(self) -> "Summary":
        """Return what was read, what was fitted, the coefficients and the notices, as text."""
        from linsep.present.summary import summarise

        require_polars_threads()
        return summarise(self)

    def prune(self, max_size: int | str) -> "Model":
        """Return a model whose file takes at most `max_size`, such as "2MB".

        The weights of text and of svmlight rows keep three digits, and those that matter least
        become 0. N-grams that are left without a weight leave the vocabulary.
        """
        from linsep.model.pruning import prune

        return Model(**vars(prune(self, max_size)))

    def save(self, path: FilePath | BinaryIO | None = None) -> bytes | None:
        """Write the model to a path or a binary file; without either, return the file's bytes.

        If writing to a path fails, an older file of that name stays whole.
        """
        if path is None:
            return model_bytes(self)
        write_model(self, path)
        return None

    def export(self, format: str, path: FilePath | None = None, **options: Any) -> str | bytes:
        """Return the model as "sql" (with a `dialect`), "onnx" or "json"; write it to `path`."""
        from linsep.export.formats import export

        return export(self, format, path, **options)

    def refit(self, data: Any, **read_options: Any) -> "Model":
        """Fit other rows with the same settings, learning everything anew from them."""
        from linsep.pipeline.fit_steps import refit

        return Model(**vars(refit(self, self.table(data, **read_options))))

    def table(self, data: Any, **options: Any) -> Table:
        """Open data so that it is read as the training rows were."""
        return new_rows(self, data, **options)

    def frame(
        self, data: Any, columns: Sequence[str] | None = None, **options: Any
    ) -> pl.DataFrame:
        """Read some columns; by default, those that prediction needs."""
        wanted = self.recipe.prediction_inputs if columns is None else columns
        return self.table(data, **options).frame(wanted)

    def training_blocks(
        self, data: Any, extra: Sequence[str] = ()
    ) -> Iterator[tuple[pl.DataFrame, Block]]:
        """Yield the rows that training would use, with the `extra` columns, and their block."""
        from linsep.pipeline.results.row_tables import training_batches

        return ((frame, block) for _, frame, block in training_batches(self, data, extra))

    def training_source(self, data: Any) -> Source:
        """Rebuild the source that was fitted, and refuse any other rows."""
        from linsep.pipeline.results.uncertainty import training_source

        self.require_single_label("training_source")
        return training_source(self, data)

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def __repr__(self) -> str:
        return (
            f"<linsep.Model: {self.settings.model} for {self.recipe.target.name!r}, "
            f"{len(self.classes)} classes, {self.recipe.n_columns:,} features>"
        )


def load(path: Saved) -> Model:
    """Read a saved model from a path, bytes or a binary file. It is data only, so nothing runs.

    Raises
    ------
    InputError
        If the file is damaged, or is of a newer version of the format.
    """
    return Model(**vars(read_model(path, check_readable)))
