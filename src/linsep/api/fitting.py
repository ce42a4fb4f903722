"""`linsep.fit`: a table or texts in, a model out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from linsep.api.fit_steps import fit_rows
from linsep.api.model import Model
from linsep.api.rows import rows_of
from linsep.api.settings import Settings
from linsep.data.readers import READ_OPTIONS, Table, open_table
from linsep.features.roles import Roles
from linsep.features.target import Label
from linsep.present.progress import showing_progress


def fit(
    data: Any,
    target: str | None = None,
    *,
    positive: Label | None = None,
    model: str = "logistic",
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    formula: str | None = None,
    text: Sequence[str] = (),
    categorical: Sequence[str] = (),
    reference: Mapping[str, Label] | None = None,
    text_options: Mapping[str, Any] | None = None,
    weights: str | None = None,
    offset: str | None = None,
    missing: str = "auto",
    penalty: str = "auto",
    C: float | None = None,
    l1_ratio: float | None = None,
    prior_scale: float | None = None,
    groups: str | None = None,
    one_se: bool = False,
    costs: tuple[float, float] | None = None,
    solver: str = "auto",
    tol: float = 1e-8,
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
        The label column. A formula may name it instead.
    positive : label, optional
        Of two classes, the one that scores are for. By default, the last in sorted order.
    model : str
        "logistic", "lda", "qda", "fisher", "least-squares", "perceptron" or "naive-bayes".
    features, ignore : list of str
        The columns to use, or to leave out. By default, all but identifiers and constants.
    formula : str, optional
        Terms in R's notation, as in "low ~ age + race * smoke + log(weight)".
    text, categorical : list of str
        Columns to take as free text, or as levels, whatever they look like.
    reference : dict, optional
        A column's reference level, or the target's baseline class. By default, the first.
    text_options : dict, optional
        How text becomes features: `ngram_range`, `min_df`, `lexicons` and so on.
    weights : str, optional
        A column of weights. Whole numbers count repeated rows; others get robust errors.
    offset : str, optional
        A column that is added to the score as it is.
    missing : {"auto", "impute", "drop", "error"}
        "auto" drops incomplete rows to estimate effects, and imputes to predict.
    penalty : {"auto", "none", "firth", "l2", "l1", "elasticnet"}
        "auto" takes none if the data suffice to estimate effects (Firth's, if two classes are
        separated), and L2 otherwise. Penalties act on standardised numeric columns. For the
        other models, "none" turns off the shrinkage that text and wide tables get.
    C : float, optional
        The inverse strength of the penalty. By default, by cross-validated log loss.
    l1_ratio : float, optional
        The share of L1 in an elastic net; 0.5 by default.
    prior_scale : float, optional
        In place of `C`: the scale of a Gaussian (L2) or Laplace (L1) prior.
    groups : str, optional
        A column whose rows stay together in the folds that choose `C`.
    one_se : bool
        Choose the strongest penalty within one standard error of the best.
    costs : (float, float), optional
        The costs of a false positive and a false negative, which set the decision threshold.
    solver, tol, n_jobs, random_state
        How to compute. `tol` bounds the objective's relative distance from its minimum.
    progress : bool, optional
        Whether a long fit shows its progress. By default, if standard error is a terminal.
    memory : int or str, optional
        The budget for data, such as "1GB". Files that would exceed it are streamed.
    scheduler : str or dask.distributed.Client, optional
        A Dask scheduler's address, or "local".
    **read_options
        format, delimiter, decimal, encoding, header, sheet, na_values and date_format.

    Returns
    -------
    Model
    """
    given = dict(locals())
    given |= given.pop("read_options")
    del given["data"], given["progress"]
    reading = {name: given.pop(name) for name in READ_OPTIONS if name in given}
    settings = Settings.of(**given)
    with showing_progress(progress):
        table, settings, roles = open_training_table(data, settings, reading)
        with rows_of(table, roles.wanted, settings) as rows:
            fitted = fit_rows(rows, roles, settings, table.name)
    return replace(fitted, notices=(*table.notices, *fitted.notices), reading=table.reading)


def open_training_table(
    data: Any, settings: Settings, read_options: Mapping[str, Any]
) -> tuple[Table, Settings, Roles]:
    """Open the data, and complete the settings with what its format says."""
    table = open_table(data, **read_options)
    if settings.target is None and settings.formula is None:
        settings = replace(settings, target=table.default_target)
    if table.default_target and "text" in table.columns and not settings.categorical:
        settings = replace(settings, text=("text",))
    roles = settings.roles(table.columns)
    return table.reading_as(as_text=settings.text, as_levels=roles.as_levels), settings, roles
