"""`linsep.fit`: a table or texts in, a model out."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

from linsep.api.model import Model
from linsep.base.errors import InputError
from linsep.features.roles import Roles, roles_of
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.target import Label
from linsep.model.settings import Settings
from linsep.pipeline.fit_steps import fit_rows
from linsep.pipeline.results.prediction import open_new_rows
from linsep.pipeline.rows.memory import rows_of
from linsep.pipeline.settings import checked_settings, spec_of
from linsep.pipeline.training import Validation
from linsep.present.progress import showing_progress
from linsep.readers import READ_OPTIONS, Table, open_table
from linsep.sources.source import Source


def fit(
    data: Any,
    target: str | None = None,
    *,
    positive: Label | None = None,
    model: str = "logistic",
    order: Sequence[Label] | None = None,
    loss: str | None = None,
    interactions: str | int | Sequence[Sequence[str]] = "auto",
    monotone: Mapping[str, int] | None = None,
    bins: bool = False,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    formula: str | None = None,
    text: Sequence[str] = (),
    categorical: Sequence[str] = (),
    reference: Mapping[str, Label] | None = None,
    text_options: Mapping[str, Any] | None = None,
    purpose: str = "auto",
    weights: str | None = None,
    weight_type: str = "auto",
    cluster: str | None = None,
    strata: str | None = None,
    time: str | None = None,
    validation: Any = None,
    class_weight: str | Mapping[Label, float] | None = None,
    offset: str | None = None,
    missing: str = "auto",
    penalty: str = "auto",
    C: float | None = None,
    alpha: float | None = None,
    l1_ratio: float | None = None,
    prior_scale: float | None = None,
    unpenalised: Sequence[str] = (),
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    penalty_factor: Mapping[str, float] | None = None,
    standardize: bool = True,
    fit_intercept: bool = True,
    shrinkage: float | str | None = None,
    priors: Sequence[float] | Mapping[Label, float] | None = None,
    groups: str | None = None,
    one_se: bool = False,
    costs: tuple[float, float] | None = None,
    solver: str = "auto",
    tol: float | None = None,
    max_iter: int | None = None,
    n_jobs: int | None = None,
    random_state: int | None = 0,
    progress: bool | None = None,
    memory: int | str | None = None,
    scheduler: Any = None,
    **read_options: Any,
) -> Model:
    """Fit a linear classifier to a table.

    Parameters
    ----------
    data : path, glob or frame
        CSV, TSV, Parquet, JSON Lines, xlsx, svmlight or fastText files; or a pandas, Polars,
        Arrow or Dask frame.
    target : str
        The label column. A formula may name it instead. A column of lists is multilabel: each
        label gets a logistic regression, and a threshold that held-out rows choose.
    positive : label, optional
        Of two classes, the one whose probability is modelled. By default, the last in their
        declared order, or else in sorted order.
    model : str
        "logistic", "probit", "cloglog", "ordinal", "additive", "svm", "lda", "qda", "fisher",
        "least-squares", "perceptron" or "naive-bayes".
    order : list, optional
        The classes of "ordinal", from the lowest. Numbers and ordered categories need none.
    loss : {"squared_hinge", "hinge"}, optional
        The loss of "svm"; by default the first.
    interactions : "auto", int or list of pairs
        The pairs of columns that "additive" gives a surface: those that the evidence favours, so
        many of the best, or these. With a formula or `bins`, "auto" adds none.
    monotone : dict, optional
        1 for a column with which the log odds may only rise, or -1 to only fall. Two classes.
    bins : bool, default=False
        Whether "additive" fits steps at a few round cut points, in place of curves.
    features, ignore : list of str
        The columns to use, or to leave out. By default, all but identifiers and constants.
    formula : str, optional
        Terms in R's notation, as in "low ~ age + race * smoke + log(weight)". With "+ strata(set)",
        the fit is a conditional logistic regression of matched sets.
    text, categorical : list of str
        Columns to take as free text, or as levels, whatever they look like.
    reference : dict, optional
        A column's reference level, or the target's baseline class. By default, the first.
    text_options : dict, optional
        How text becomes features: `ngram_range`, `min_df`, `lexicons` and so on.
    purpose : {"auto", "effects", "prediction"}
        "effects" gives R's table: no shrinkage, complete rows, and Firth's method if two classes
        are separated. "prediction" keeps rows with missing values, and takes the penalty that
        predicts best. "auto" estimates effects for a formula, clusters or strata, or where that
        predicts as well.
    weights : str, optional
        A column of weights. With a target of proportions, the numbers of trials.
    weight_type : {"auto", "counts", "sampling"}
        Counts are repeated rows. Sampling weights have no unit, and get robust standard errors.
        "auto" takes counts only in what is evidently a frequency table.
    cluster, strata : str, optional
        Columns of a survey's or a panel's design, for standard errors and folds. Clusters nest
        within strata.
    time : str, optional
        A column of dates or numbers. Tuning and cross-validation then only look forward.
    validation : path or frame, optional
        Held-out rows on which to choose `C`, in place of folds.
    class_weight : "balanced" or dict, optional
        Multiplies the weights of each class's rows.
    offset : str, optional
        A column that is added to the log odds as it is.
    missing : {"auto", "impute", "drop", "error"}
        "auto" drops incomplete rows to estimate effects, and imputes to predict.
    penalty : {"auto", "none", "firth", "l2", "l1", "elasticnet"}
        "auto" follows the purpose. Penalties act on standardised numeric columns. For the other
        models, "none" turns off the shrinkage that text and wide tables get.
    C : float, optional
        The inverse strength of the penalty. By default, by cross-validated log loss.
    alpha : float, optional
        In place of `C`: 1 / C. For naive Bayes, what is added to every count; 1 by default.
    l1_ratio : float, optional
        The share of L1 in an elastic net; 0.5 by default.
    prior_scale : float, optional
        In place of `C`: the scale of a Gaussian (L2) or Laplace (L1) prior.
    unpenalised : list of str
        Terms that the penalty leaves alone.
    penalty_factor : dict, optional
        Multiplies the penalty of each term that it names.
    standardize : bool, default=True
        If false, the penalty acts on numeric columns in their own units, as in the estimators.
    fit_intercept : bool, default=True
        If false, there is no intercept, as with "- 1" in a formula.
    bounds : dict, optional
        The lowest and highest coefficient of some terms, as in `{"age": (0, None)}`. Two classes.
    shrinkage : float, "auto" or "diagonal", optional
        Moves a discriminant's covariance towards its diagonal, as in the estimators.
    priors : list or dict, optional
        The classes' probabilities, for "lda", "qda" and "naive-bayes".
    groups : str, optional
        A column whose rows stay together in folds. In an effects fit it clusters the errors too.
    one_se : bool
        Choose the strongest penalty within one standard error of the best.
    costs : (float, float), optional
        The costs of a false positive and a false negative, which set the decision threshold.
    solver, tol, max_iter, n_jobs, random_state
        How to compute. `tol` bounds the objective's relative distance from its minimum, which
        a closed form always meets. By default it is 1e-8, or a certified 1e-4 for many classes or
        labels of text or vectors. Only the regressions have a choice of `solver`.
    progress : bool, optional
        Whether a long fit shows its progress. By default, if standard error is a terminal.
    memory : int or str, optional
        The budget for data, such as "1GB". Files that would exceed it are streamed.
    scheduler : str or dask.distributed.Client, optional
        A Dask scheduler's address, or "local".
    **read_options
        format, delimiter, decimal, encoding, header, skip_rows, skip_footer, sheet, na_values and
        date_format.

    Returns
    -------
    Model
    """
    given = dict(locals())
    given |= given.pop("read_options")
    del given["data"], given["progress"], given["validation"]
    reading = {name: given.pop(name) for name in READ_OPTIONS if name in given}
    settings = checked_settings(**given)
    if validation is not None:
        _check_validation(settings)
    with showing_progress(progress), ExitStack() as open_data:
        table, settings, roles = open_training_table(data, settings, reading)
        rows = open_data.enter_context(rows_of(table, roles.wanted, settings))
        held_out = None
        if validation is not None:
            name = str(validation) if isinstance(validation, str | PathLike) else "the data"
            held_out = Validation(name, partial(_held_out, validation, table, settings, open_data))
        fitted = fit_rows(rows, roles, settings, table, validation=held_out)
    fitted = replace(fitted, notices=(*table.notices, *fitted.notices), reading=table.reading)
    return Model(**vars(fitted))


def _check_validation(settings: Settings) -> None:
    spec = spec_of(settings)
    if not spec.chooses_c or spec.penalty.C is not None or settings.purpose == "effects":
        raise InputError(
            "validation serves to choose C, and this fit chooses none. To evaluate a model on "
            "other rows, use evaluate."
        )
    if settings.one_se:
        raise InputError("one_se compares folds, and validation takes their place; give only one.")


def _held_out(
    data: Any, training: Table, settings: Settings, open_data: ExitStack, recipe: Recipe
) -> Source:
    """Read validation rows as the training rows were read."""
    table = open_new_rows(data, training.reading, recipe)
    recipe = recipe.for_new_rows(table.columns)
    rows = rows_of(table, recipe.training_inputs, replace(settings, scheduler=None))
    source = open_data.enter_context(rows).source(recipe)
    if not source.n_rows:
        raise InputError(f"No row of {table.name} has a label, so it cannot serve as validation.")
    return source


def open_training_table(
    data: Any, settings: Settings, read_options: Mapping[str, Any]
) -> tuple[Table, Settings, Roles]:
    """Open the data, and complete the settings with what its format says."""
    table = open_table(data, **read_options)
    if settings.target is None and settings.formula is None:
        settings = replace(settings, target=table.default_target)
    if table.default_target and "text" in table.columns and not settings.categorical:
        settings = replace(settings, text=("text",))
    roles = roles_of(settings, table.columns)
    return table.reading_as(as_text=settings.text, as_levels=roles.as_levels), settings, roles
