"""A fitted model: all that a user can ask of it.

Each method imports the code that it delegates to, so that loading and predicting import no fitting.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from itertools import chain
from typing import TYPE_CHECKING, Any, BinaryIO, ParamSpec

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.forks import require_polars_threads
from linsep.base.notices import warn
from linsep.model.file.archive import FilePath, Saved, model_bytes, read_model, write_model
from linsep.model.fitted import Fitted
from linsep.pipeline.results.prediction import Predictions, check_readable, new_rows, predicted
from linsep.readers import Table
from linsep.sources.source import Block, Source

if TYPE_CHECKING:
    from linsep.present.odds_ratios import OddsRatios
    from linsep.present.summary import Summary

Arguments = ParamSpec("Arguments")


def readable(method: Callable[Arguments, pl.DataFrame]) -> Callable[Arguments, pl.DataFrame]:
    """Make the frame that a method returns print and display all its columns."""

    @wraps(method)
    def wrapper(*arguments: Arguments.args, **options: Arguments.kwargs) -> pl.DataFrame:
        from linsep.present.frames import ResultFrame

        return ResultFrame(method(*arguments, **options))

    return wrapper


@dataclass(frozen=True, eq=False, repr=False)
class Model(Fitted):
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
        The penalty of a logistic model, its `C`, and why it was taken.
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
        """Score the model on labelled rows.

        Parameters
        ----------
        data : path or frame
            New rows, which are read in batches. Metrics on the training rows are marked as such.
        cv : int, optional
            Cross-validate with this many folds instead: each row is scored by a model with the
            same settings that learned everything, from levels to penalty, from the other folds.
            The folds follow the fit's `cluster`, `strata` and `time`.
        groups : str, optional
            With `cv`, a column whose equal values keep rows in one fold; by default the fit's.
        cluster : str, optional
            A column whose equal values mark rows that depend on each other, for the intervals and
            the folds; by default the fit's.
        by : str or list of str, optional
            Columns whose values cut the rows into segments, each of which is scored apart.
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
        from linsep.pipeline.results.evaluation import Sampling, evaluate
        from linsep.pipeline.results.segments import segment_names, segment_table

        table, segments = self.table(data, **read_options), segment_names(by)
        if cv is None and groups is not None:
            raise InputError("groups keeps rows together in folds, so it needs cv.")
        sampling = Sampling.of(self, table, cluster or groups, segments)
        evaluation: Any
        if self.is_multilabel:
            from linsep.pipeline.multilabel_evaluation import evaluate_labels

            evaluation = evaluate_labels(self, table, memory, cv, groups or cluster, sampling)
        elif cv is None:
            evaluation = evaluate(self, table, memory, sampling)
        else:
            from linsep.pipeline.cross_validation import cross_validate

            evaluation = cross_validate(self, table, cv, groups or cluster, memory, sampling)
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

        table = self.table(data, **read_options)
        result, notices = optimism(self, table, bootstrap, random_state, memory)
        warn(notices)
        return result

    def recalibrate(
        self, data: Any, *, memory: int | str | None = None, **read_options: Any
    ) -> "Model":
        """Return a model whose scores have the slope and the intercept that best fit new rows.

        It ranks the rows as this one does, and has no standard errors. With more than two classes
        there is one slope, and an intercept or a threshold for each class.
        """
        from linsep.pipeline.results.recalibration import recalibrate

        return Model(**vars(recalibrate(self, self.table(data, **read_options), memory)))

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

        before = None if reference is None else self.table(reference, **read_options)
        result, notices = drift(self, self.table(data, **read_options), before, memory)
        warn(notices)
        return result

    def summary(self) -> "Summary":
        """Return what was read, what was fitted, the coefficients and the notices, as text."""
        from linsep.present.summary import summarise

        require_polars_threads()
        return summarise(self)

    @readable
    def coefficients(
        self,
        data: Any = None,
        *,
        cov: str | None = None,
        cluster: str | None = None,
        interval: str | None = None,
        level: float = 0.95,
        terms: str | Sequence[str] | None = None,
    ) -> pl.DataFrame:
        """Return the coefficients, with standard errors, intervals and odds ratios.

        A statistic that would mislead is null: all of those of a lasso, and those of a term that
        is aliased or has no finite estimate. The columns of a spline or another basis have no odds
        ratio, nor have other links than the logit. A ridge of up to 2,000 coefficients has the
        standard deviations and credible intervals of Laplace's posterior, and no `z` or `p_value`.

        Parameters
        ----------
        data : path or frame, optional
            The training rows. `cov`, `cluster`, profile intervals and a large ridge need them.
        cov : {"model", "hc0", "hc1", "hc3", "augmented"}, optional
            The covariance; by default "model", "hc0" under sampling weights, or the fit's clusters.
            "augmented" is for Firth's method, and gives the standard errors of R's `logistf`.
        cluster : str, optional
            A column whose equal values mark rows that depend on each other; by default the fit's.
            The covariance is scaled by G / (G - 1), and with cov="hc1" also by (n - 1) / (n - k).
            Intervals and p-values come from t, with clusters less strata degrees of freedom.
        interval : {"wald", "profile"}, optional
            By default Wald's, except that Firth's method has profile intervals, with `z` and
            `p_value` from the likelihood ratio, if they are quick to compute.
        level : float, default=0.95
        terms : str or list of str, optional
            Give only these rows, which spares the time of the others' profile intervals.

        Returns
        -------
        polars.DataFrame
            `class`, `term`, `estimate`, `std_error`, `z`, `p_value`, `ci_low` and `ci_high` on
            the scale of the scores; `odds_ratio`, `odds_ratio_low` and `odds_ratio_high`.
        """
        from linsep.pipeline.results.coefficients import coefficients

        return coefficients(self, data, cov, cluster, interval, level, terms)

    def covariance(
        self, data: Any = None, *, cov: str | None = None, cluster: str | None = None
    ) -> Array:
        """Return the covariance matrix of the rows of `coefficients()`, with NaN where it has none.

        The arguments are those of `coefficients`.
        """
        from linsep.pipeline.results.coefficients import covariance

        self.require_single_label("covariance")
        return covariance(self, data, cov, cluster)

    @readable
    def tests(
        self,
        data: Any = None,
        *,
        test: str | None = None,
        cov: str | None = None,
        cluster: str | None = None,
    ) -> pl.DataFrame:
        """Test each term as a whole, except those that an interaction contains.

        Each spline is also tested against a straight line, in a row that ends in "(non-linear)".

        Parameters
        ----------
        data : path or frame, optional
            The training rows. Only Wald tests with the default covariance do without them.
        test : {"lr", "wald"}, optional
            By default likelihood-ratio tests, or Wald tests if the covariance is robust.
        cov, cluster : str, optional
            As for `coefficients`.

        Returns
        -------
        polars.DataFrame
            `term`, `df`, `statistic` (chi-squared) and `p_value`.
        """
        from linsep.pipeline.results.coefficients import term_tests

        self.require_single_label("tests")
        return term_tests(self, data, test, cov, cluster)

    @readable
    def effects(
        self,
        data: Any,
        variables: str | Sequence[str] | None = None,
        *,
        by: str | Sequence[str] | None = None,
        scale: str = "difference",
        cov: str | None = None,
        cluster: str | None = None,
        level: float = 0.95,
    ) -> pl.DataFrame:
        """Return each variable's average effect on the probabilities, over the training rows.

        For a number it is the slope per unit (per day, for a date), and for a level the change
        from the reference level. For a number with only two values it is the change from the lower
        to the higher. All follow the variable through interactions and transforms.

        Parameters
        ----------
        data : path or frame
            The training rows.
        variables : str or list of str, optional
            By default all but text, vectors and `by`.
        by : str or list of str, optional
            Average within each subgroup of these columns, which need not be in the model.
        scale : {"difference", "risk_ratio", "odds_ratio"}
            How the two average risks are compared. A number's ratio is for one unit more.
        cov, cluster, level
            As for `coefficients`. Standard errors come from the delta method.

        Returns
        -------
        polars.DataFrame
            `class`, `term`, `estimate`, `std_error`, `z`, `p_value`, `ci_low` and `ci_high`.
        """
        from linsep.pipeline.results.effects import effects_table

        self.require_single_label("effects")
        return effects_table(self, data, variables, by, scale, cov, cluster, level)

    @readable
    def contrast(
        self,
        first: Mapping[str, Any],
        second: Mapping[str, Any],
        data: Any = None,
        *,
        cov: str | None = None,
        cluster: str | None = None,
        interval: str | None = None,
        level: float = 0.95,
    ) -> pl.DataFrame:
        """Return the score at some values less that at others, through splines and interactions.

        Parameters
        ----------
        first, second : dict
            Values of the same columns, such as {"dose": 5} and {"dose": 1}. Columns that cancel
            need not be given.
        data, cov, cluster, interval, level
            As for `coefficients`.

        Returns
        -------
        polars.DataFrame
            A row for each class against the baseline, with the numbers of `coefficients`.
        """
        from linsep.pipeline.results.contrasts import contrast

        self.require_single_label("contrast")
        return contrast(self, first, second, data, cov, cluster, interval, level)

    def odds_ratios(
        self,
        data: Any,
        variables: str | Sequence[str] | None = None,
        *,
        crude: bool = True,
        per: Mapping[str, float] | None = None,
        at: Mapping[str, Any] | None = None,
        labels: Mapping[str, str] | None = None,
        cov: str | None = None,
        cluster: str | None = None,
        interval: str | None = None,
        level: float = 0.95,
    ) -> "OddsRatios":
        """Return a paper's table: reference rows, events / n, and crude and adjusted odds ratios.

        A spline is compared at its quartiles, and a variable in an interaction at each level of
        the other. The result prints, has its numbers in `frame`, and has `save`.

        Parameters
        ----------
        data : path or frame
            The training rows.
        variables : str or list of str, optional
            Show only these, in this order.
        crude : bool, default=True
            Also fit each variable alone, to the same rows and with the same design.
        per : dict, optional
            The units of a number's ratio, such as {"age": 10}.
        at : dict, optional
            A variable's values to compare, the reference first, such as {"age": [50, 30, 70]}.
        labels : dict, optional
            What to call each variable.
        cov, cluster, interval, level
            As for `coefficients`.
        """
        from linsep.pipeline.results.odds_ratios import odds_ratios

        self.require_single_label("odds_ratios")
        errors: dict[str, Any] = {"cov": cov, "cluster": cluster, "interval": interval}
        return odds_ratios(
            self, data, variables, crude=crude, per=per, at=at, labels=labels, level=level, **errors
        )

    @readable
    def predict_interval(
        self,
        new: Any,
        data: Any = None,
        *,
        cov: str | None = None,
        cluster: str | None = None,
        level: float = 0.95,
    ) -> pl.DataFrame:
        """Return probabilities with confidence intervals, or for a ridge with credible intervals.

        Parameters
        ----------
        new : path or frame
            The rows to predict.
        data, cov, cluster, level
            As for `coefficients`.

        Returns
        -------
        polars.DataFrame
            A row for each of `new`, with `p_<class>`, `p_<class>_low` and `p_<class>_high`.
        """
        from linsep.pipeline.results.row_tables import interval_table

        self.require_single_label("predict_interval")
        return interval_table(self, new, data, cov, cluster, level)

    @readable
    def diagnostics(self, data: Any) -> pl.DataFrame:
        """Return the influence of each training row, as R's `hatvalues` and `cooks.distance` do.

        Returns
        -------
        polars.DataFrame
            `row` (its position in `data`, from 0), `leverage`, `cooks_distance` and
            `deviance_residual`. Rows that the fit left out are absent.
        """
        from linsep.pipeline.results.row_tables import diagnostics_table

        self.require_single_label("diagnostics")
        return diagnostics_table(self, data)

    @readable
    def vif(self) -> pl.DataFrame:
        """Return each term's variance inflation factor, generalised as in R's `car::vif`.

        Returns
        -------
        polars.DataFrame
            `term`, `df`, `vif`, and `std_error_factor`, which is `vif ** (1 / (2 * df))` and can
            be compared between terms with different numbers of columns.
        """
        from linsep.pipeline.results.coefficients import inflation_factors

        self.require_single_label("vif")
        return inflation_factors(self)

    @readable
    def variances(self, level: float = 0.95) -> pl.DataFrame:
        """Return how much the groups of each random intercept differ, on the scale of the scores.

        Returns
        -------
        polars.DataFrame
            `term`, `groups`, `variance`, `std_dev` with its interval `ci_low` to `ci_high`, and
            `icc`: the term's share of the latent variance that the fixed effects leave.
        """
        from linsep.inference.random_intercepts import variance_table

        return variance_table(self, level)

    @readable
    def group_effects(self) -> pl.DataFrame:
        """Return each group's most probable random intercept, as lme4's `ranef` does.

        Returns
        -------
        polars.DataFrame
            `term`, `group`, `estimate` and `std_error`, which takes all parameters as known.
        """
        from linsep.inference.random_intercepts import group_table

        return group_table(self)

    @readable
    def explain(self, data: Any, top: int | None = None, **options: Any) -> pl.DataFrame:
        """Return each feature's share of each row's score; the `top` largest, if that is given.

        With `contrast=True` the score is that of the predicted class against the runner-up.
        `classes` is a number of likeliest classes, a list, or "all"; by default, all of up to 20
        classes, the 3 likeliest of more, and the labels that a multilabel model predicts.
        """
        from linsep.pipeline.results.explain import explain

        return explain(self, data, top=top, **options)

    @readable
    def importance(self, data: Any = None, **options: Any) -> pl.DataFrame:
        """Return each `term` with its `importance`, the mean size of its contribution.

        That is over the training rows, or over `data`, and over the classes. Only a model with
        curves holds the exact figure for a number; any other estimates it unless given `data`.
        """
        from linsep.pipeline.results.term_tables import importance

        require_polars_threads()
        return importance(self, data, **options)

    @readable
    def shape(self, term: str, *, level: float = 0.95) -> pl.DataFrame:
        """Return what a term of one or two variables adds to the score, from its average.

        Returns
        -------
        polars.DataFrame
            `class`; a column for each variable, with its knots (null for a missing value), bins or
            levels; `contribution`, with its pointwise band from `ci_low` to `ci_high`; and the
            `share` of the training rows there. What the model does not know is null.
        """
        from linsep.pipeline.results.term_tables import shape_table

        require_polars_threads()
        return shape_table(self, term, level)

    @readable
    def scorecard(
        self,
        points: float = 600,
        odds: float = 50,
        pdo: float = 20,
        *,
        good: Any = None,
        whole: bool = False,
    ) -> pl.DataFrame:
        """Return the `term`, `bin` and `points` of a two-class model of bins and levels.

        Parameters
        ----------
        points, odds, pdo : float
            A total of `points` means `odds` to 1 for the good class, and `pdo` more double them.
        good : label, optional
            By default the first class, unless the second has at least 60% of the training weight.
        whole : bool, default=False
            Round each bin's points. Totals are then their sums, rather than exact log odds.
        """
        from linsep.inference.scorecard import Scorecard

        require_polars_threads()
        return Scorecard(self, points, odds, pdo, good, whole).table()

    @readable
    def predict_points(
        self,
        data: Any,
        points: float = 600,
        odds: float = 50,
        pdo: float = 20,
        *,
        good: Any = None,
        whole: bool = False,
        reasons: int = 3,
        **options: Any,
    ) -> pl.DataFrame:
        """Return each row's `points` on the `scorecard`, and `reason_1`, `reason_2` and so on.

        Reasons are the terms that fall furthest below their average; null once none is below it.
        """
        from linsep.inference.scorecard import Scorecard
        from linsep.pipeline.results.term_tables import points_table

        card = Scorecard(self, points, odds, pdo, good, whole)
        return points_table(card, self.predictions(data, **options), reasons)

    @readable
    def strongest(self, n: int = 10) -> pl.DataFrame:
        """Return the `n` features that speak most for each class."""
        from linsep.inference.coefficients import strongest

        require_polars_threads()
        return strongest(self, n)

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
            Columns by which to score the segments of `data`.
        bootstrap : int, optional
            Correct for optimism with so many samples of the training rows, as `validate` does. By
            default that is done for `development` rows where it is quick; 0 turns it off.
        """
        from linsep.report.page import write_report

        require_polars_threads()
        table, earlier = (
            None if rows is None else self.table(rows, **read_options)
            for rows in (data, development)
        )
        write_report(self, path, table, earlier, by, bootstrap, memory)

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
        needed = list(dict.fromkeys([*self.recipe.inputs, *self.recipe.target.sets]))
        return self.table(data, **options).frame(needed if columns is None else columns)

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
