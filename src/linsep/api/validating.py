"""The methods of `Model` that measure how well it predicts, and report that."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from linsep.base.errors import InputError
from linsep.base.forks import require_polars_threads
from linsep.base.notices import warn
from linsep.model.file.archive import FilePath
from linsep.model.fitted import Fitted
from linsep.pipeline.results.prediction import new_rows
from linsep.present.readable import readable

if TYPE_CHECKING:
    pass


class Validating(Fitted):
    def evaluate(
        self,
        data: Any,
        *,
        cv: int | None = None,
        groups: str | None = None,
        cluster: str | None = None,
        by: str | Sequence[str] | None = None,
        memory: int | str | None = None,
        **read_options: Any,
    ) -> Any:
        """Evaluate the model on labelled rows.

        Parameters
        ----------
        data : path or frame
            New rows, which are read in batches. Metrics on the training rows are marked as such.
        cv : int, optional
            Cross-validate with this many folds instead: each row is predicted by a model with
            the same settings that learned everything, from levels to penalty, from the other folds.
            The folds follow the fit's `cluster`, `strata` and `time`.
        groups : str, optional
            With `cv`, a column whose equal values keep rows in one fold; by default the fit's.
        cluster : str, optional
            A column whose equal values mark rows that depend on each other, for the intervals and
            the folds; by default the fit's.
        by : str or list of str, optional
            Columns whose values cut the rows into segments, each of which is evaluated apart.
        memory : int or str, optional
            The budget for data.
        **read_options
            Those of `linsep.fit` for reading a file.

        Returns
        -------
        Evaluation
            Log loss, accuracy, AUC, precision, recall, Brier score, calibration and the confusion
            matrix. Print it, read its attributes, or ask for its `intervals()`. A multilabel model
            gives a `MultilabelEvaluation`.
        polars.DataFrame
            With `by`: a row for each segment, with `n_rows`, the `observed` and `predicted` rates
            of a positive class, each metric, and the limits `auc_low` and `auc_high`.
        """
        from linsep.pipeline.evaluating import any_evaluation
        from linsep.pipeline.results.evaluation import Sampling
        from linsep.pipeline.results.segments import segment_names, segment_table

        table, segments = new_rows(self, data, **read_options), segment_names(by)
        if cv is None and groups is not None:
            raise InputError("groups keeps rows together in folds, so it needs cv.")
        sampling = Sampling.of(self, table, cluster or groups, segments)
        evaluation = any_evaluation(self, table, memory, sampling, cv, groups or cluster)
        return segment_table(self, evaluation, segments) if segments else evaluation

    @readable
    def validate(
        self,
        data: Any,
        bootstrap: int = 200,
        *,
        random_state: int | None = None,
        memory: int | str | None = None,
        **read_options: Any,
    ) -> pl.DataFrame:
        """Return the metrics on the training rows, corrected for their optimism.

        Each of `bootstrap` samples of `data`, the training rows, is fitted with the model's
        settings, so that choices such as `C` are made again. The samples follow the fit's weights,
        clusters, strata and matched sets. `random_state` is by default the fit's.

        Returns
        -------
        polars.DataFrame
            `metric`, `apparent`, `optimism` and `corrected`, an estimate for new rows.
        """
        from linsep.pipeline.optimism import optimism

        table = new_rows(self, data, **read_options)
        result, notices = optimism(self, table, bootstrap, random_state, memory)
        warn(notices)
        return result

    @readable
    def drift(
        self,
        data: Any,
        *,
        reference: Any = None,
        memory: int | str | None = None,
        **read_options: Any,
    ) -> pl.DataFrame:
        """Return how far new rows, which need no labels, have moved from the training rows.

        With `reference`, those rows take the place of the training rows.

        Returns
        -------
        polars.DataFrame
            `column`, first "(score)" and then the most changed; `psi`, the population stability
            index; and its usual reading, `shift`: "moderate" from 0.1, and "large" from 0.25.
        """
        from linsep.pipeline.results.drift import drift

        before = None if reference is None else new_rows(self, reference, **read_options)
        result, notices = drift(self, new_rows(self, data, **read_options), before, memory)
        warn(notices)
        return result

    def report(
        self,
        path: FilePath,
        data: Any = None,
        *,
        development: Any = None,
        by: str | Sequence[str] | None = None,
        bootstrap: int | None = None,
        memory: int | str | None = None,
        **read_options: Any,
    ) -> None:
        """Write a self-contained HTML report, with the model's performance on `data`.

        Parameters
        ----------
        development : path or frame, optional
            Rows to set beside `data`, usually the training rows.
        by : str or list of str, optional
            Columns by which to evaluate the segments of `data`.
        bootstrap : int, optional
            Correct for optimism with so many samples of the training rows, as `validate` does. By
            default that is done for `development` rows where it is quick; 0 turns it off.
        """
        from linsep.report.page import write_report

        require_polars_threads()
        table, earlier = (
            None if rows is None else new_rows(self, rows, **read_options)
            for rows in (data, development)
        )
        write_report(self, path, table, earlier, by, bootstrap, memory)
