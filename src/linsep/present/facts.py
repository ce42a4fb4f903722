"""What a model's summary and report say in words."""

from collections import defaultdict
from typing import Any

from linsep.base.notices import listed
from linsep.classifiers.catalogue import spec_named
from linsep.model.estimates import Estimates
from linsep.model.fitted import Fitted
from linsep.model.gaussian_rules import linear_part
from linsep.model.links import CONDITIONAL_LINK, ORDINAL_LINK
from linsep.model.recipe.columns import Categories
from linsep.model.recipe.terms import Indicators
from linsep.model.record import PenaltyChoice
from linsep.model.rules import CalibratedRule
from linsep.present.text import counted, number

_PENALTIES = {"l2": "an L2 penalty", "l1": "an L1 penalty", "elasticnet": "an elastic net"}
_SCALES: dict[str | None, str] = {
    "logit": "log odds",
    ORDINAL_LINK: "log odds of a higher class",
    CONDITIONAL_LINK: "log odds within a set",
}
_MOST_NAMES, _MOST_OF_MANY = 20, 5


def title(model: Fitted) -> str:
    target, kind = model.recipe.target, spec_named(model.settings.model).title
    if target.sets or target.multilabel:
        kind = f"{'Conditional' if target.sets else 'Multilabel'} logistic regression"
    mixed = ", with random intercepts" if model.recipe.has_random_terms else ""
    return f"{kind} of {target.name!r}{mixed}"


def facts(model: Fitted) -> list[tuple[str, str]]:
    """Pairs of a label and a sentence: what was fitted and why, and to which rows."""
    training, settings, least = model.training, model.settings, model.abstain_below
    origin = "" if training.origin == "the data" else f" of {training.origin}"
    weights = ""
    if settings.weights:
        meanings = {"counts": " as counts", "sampling": " as sampling weights", None: ""}
        weights = f", weighted by {settings.weights!r}{meanings[training.weight_type]}"
    offset = f", with {settings.offset!r} as offset" if settings.offset else ""
    pairs = [
        ("Purpose", model.route and _purpose(model, model.route)),
        ("Terms", model.has_curves and _terms(model)),
        ("Formula", settings.formula),
        ("Data", f"{rows_used(model)}{origin}{weights}{offset}."),
        ("Updated", recalibration(model)),
        ("Design", _design(model)),
        ("Labels" if model.is_multilabel else "Classes", _classes(model)),
        ("Thresholds", model.label_thresholds is not None and _label_thresholds(model)),
        ("Abstains", least is not None and f"Below a probability of {least:.4g}."),
        ("Threshold", model.threshold is not None and _threshold(model)),
    ]
    return [(label, sentence) for label, sentence in pairs if sentence]


def rows_used(model: Fitted) -> str:
    n_rows, n_read = model.training.n_rows, model.training.n_read
    return f"{n_rows:,} of {n_read:,} rows" if n_rows < n_read else counted(n_rows, "row")


def _terms(model: Fitted) -> str:
    from linsep.present.terms import method

    return method(model)


def recalibration(model: Fitted) -> str:
    if (record := model.recalibration) is None:
        return ""
    origin = "" if record.origin == "the data" else f" of {record.origin}"
    shift = f"shifted by {record.intercepts[0] * model.rule.inverse_temperature:z.3f}"
    if len(model.classes) > 2 and not model.is_multilabel:
        shift = "each class's share was fitted anew"
    return (
        f"Recalibrated on {counted(record.n_rows, 'row')}{origin}: the log odds were multiplied "
        f"by {record.slope:.3f}, and {shift}."
    )


def _purpose(model: Fitted, choice: PenaltyChoice) -> str:
    if not choice.is_penalised:
        method = "Firth's method" if choice.penalty == "firth" else "no penalty"
        aim = "estimate effects" if choice.purpose == "effects" else "predict"
        return f"To {aim}, with {method}, because {choice.reason}."
    strength = f"C = {choice.C:.3g}"
    if choice.penalty == "elasticnet":
        strength += f", l1_ratio = {choice.l1_ratio:g}"
    if choice.n_folds:
        strength += ", chosen by cross-validated log loss"
    if choice.validation:
        origin = "validation rows" if choice.validation == "the data" else choice.validation
        strength += f", chosen by the log loss on {origin}"
    if model.settings.prior_scale and model.prior:
        strength += f" (a {model.prior})"
    if choice.certified_gap:
        strength += (
            f". The fit stopped within a certified {choice.certified_gap:.1e} of its minimum; "
            "tol=1e-8 goes on"
        )
    return f"To predict, with {_PENALTIES[choice.penalty]}, because {choice.reason}. {strength}."


def _design(model: Fitted) -> str:
    """What ties the rows together, and how the classes were weighted."""
    settings, estimates = model.settings, model.estimates
    n_clusters = estimates.n_clusters if estimates else None
    parts = []
    if n_sets := model.training.n_sets:
        parts.append(f"{counted(n_sets, 'matched set')} by {listed(model.recipe.target.sets)}")
    if name := settings.error_cluster:
        noun = "cluster" if n_clusters or settings.cluster else "group"
        parts.append(f"{counted(n_clusters, noun) if n_clusters else noun + 's'} by {name!r}")
    if settings.strata:
        count = f"{estimates.n_strata:,} " if estimates and n_clusters else ""
        parts.append(f"{count}strata by {settings.strata!r}")
    if settings.time:
        parts.append(f"time by {settings.time!r}")
    if settings.class_weight == "balanced":
        parts.append("classes weighted equally")
    elif isinstance(settings.class_weight, dict) and settings.class_weight:
        factors = (f"{factor:g} for {name!r}" for name, factor in settings.class_weight.items())
        parts.append(f"class weights of {' and '.join(factors)}")
    sentence = ", ".join(parts)
    return sentence and f"{sentence[0].upper()}{sentence[1:]}."


def _classes(model: Fitted) -> str:
    target, settings = model.recipe.target, model.settings
    pairs = zip(target.class_names, model.training.class_weights, strict=True)
    sized = [f"{name!r} ({counted(weight)})" for name, weight in pairs]
    if getattr(model.rule, "link", None) == ORDINAL_LINK:
        return f"{' < '.join(sized[:_MOST_NAMES])}{_more(len(sized))}."
    if len(sized) > 2 or model.is_multilabel:
        names = ", ".join(sized)
        if len(sized) > _MOST_NAMES:
            sizes = model.training.class_weights
            *common, rarest = (sized[k] for k in sorted(range(len(sized)), key=lambda k: -sizes[k]))
            names = f"{len(sized):,} in all, from {', '.join(common[:_MOST_OF_MANY])} to {rarest}"
        baseline = f" The baseline is {target.class_names[0]!r}." if model.estimates else ""
        return f"{names}.{baseline}"
    is_default = settings.positive is None and target.name not in settings.reference
    order = "sorted" if model.classes == sorted(model.classes) else "their declared"
    why = f", the last in {order} order" if is_default and target.counts is None else ""
    return f"The positive class is {sized[1]}{why}, against {sized[0]}."


def _threshold(model: Fitted) -> str:
    return f"{model.classes[1]!r} is predicted above a probability of {model.threshold:.4g}."


def _label_thresholds(model: Fitted) -> str:
    assert model.label_thresholds is not None
    low, high = model.label_thresholds.min(), model.label_thresholds.max()
    if low == high:
        return f"A label is predicted above a probability of {high:.3g}."
    return (
        f"A label is predicted above a probability of {high:.3g} for the commonest, down to "
        f"{low:.3g} for the rarest, which gave held-out rows the best F1."
    )


def column_kinds(model: Fitted) -> list[tuple[str, str]]:
    """Pairs of a kind, and the columns that were read as such."""
    recipe = model.recipe
    references = {
        factor.column: factor.levels[0]
        for term in recipe.terms
        for factor in term.factors
        if isinstance(factor, Indicators) and factor.first
    }
    by_kind = defaultdict(list)
    for column in recipe.columns:
        detail = _detail(column, references.get(column.name))
        by_kind[column.kind.capitalize()].append(column.name + (f" ({detail})" if detail else ""))
    for unused in model.training.left_out:
        by_kind["Left out"].append(f"{unused.name} ({unused.kind})")
    return [
        (kind, ", ".join(names[:_MOST_NAMES]) + _more(len(names)))
        for kind, names in by_kind.items()
    ]


def _detail(column: Any, reference: str | None) -> str:
    if isinstance(column, Categories) and not column.boolean:
        against = "" if reference is None else f", against {listed([reference])}"
        return counted(len(column.levels), "level") + against
    if column.kind == "text":
        return column.describe()
    if column.kind == "date":
        return "in days"
    return f"{column.n_columns:,} numbers" if column.kind.endswith("vector") else ""


def _more(count: int) -> str:
    return f" and {count - _MOST_NAMES:,} more" if count > _MOST_NAMES else ""


def fit_facts(model: Fitted) -> list[tuple[str, str]]:
    """How well an unpenalised model fits its training rows."""
    if model.estimates is None:
        return []
    fit = model.estimates.statistics
    measures = {"log-likelihood": fit.log_lik, "AIC": fit.aic, "BIC": fit.bic}
    shown = [f"{name} {value:z,.2f}" for name, value in measures.items() if value is not None]
    pairs = [
        (
            "Deviance",
            f"{fit.deviance:,.2f} on {counted(fit.df_residual, 'degree')} of freedom, "
            f"from {fit.null_deviance:,.2f} with no terms",
        ),
        ("Fit", f"{', '.join(shown)}, McFadden's R² {fit.pseudo_r2:z.3f}"),
    ]
    if fit.lr_p_value is not None and fit.lr_df is not None:
        freedom = f"{counted(fit.lr_df, 'degree')} of freedom"
        test = f"likelihood ratio {number(fit.lr_statistic)} on {freedom}"
        p = p_value(fit.lr_p_value)
        pairs.append(("All terms", f"{test}, p {'< ' + p[1:] if p[0] == '<' else '= ' + p}"))
    return pairs


def p_value(p: float | None) -> str:
    if p is None:
        return ""
    return "<0.0001" if p < 1e-4 else f"{p:.4f}"


def _scale(model: Fitted) -> str:
    link = linear_part(model.rule).link
    return _SCALES.get(link, f"on the {link} scale")


def interval_method(estimates: Estimates) -> str:
    if estimates.profile is not None and estimates.profile.z is not None:
        return "Intervals and p-values come from the penalised profile likelihood."
    if estimates.profile is not None:
        return "Intervals come from the profile likelihood, and p-values are Wald's."
    if df := estimates.df:
        return (
            "Standard errors follow the design, and intervals and p-values come from t with "
            f"{counted(df, 'degree')} of freedom."
        )
    if estimates.cov.startswith("hc"):
        return f"Standard errors are robust ({estimates.cov.upper()})."
    return "Intervals and p-values are Wald's."


def reading_aid(model: Fitted) -> str:
    """What the numbers in the table of coefficients are."""
    if model.recalibration is not None:
        return "Estimates include the recalibration, so they have no standard errors or p-values."
    if model.estimates is not None:
        method = interval_method(model.estimates)
        if model.estimates.variances is not None:
            method = f"They compare rows of the same group. {method}"
        if linear_part(model.rule).spacings is not None:
            method = f"A threshold a|b is the log odds of a or lower, with all terms at 0. {method}"
        return f"Estimates are {_scale(model)}, per unit or against the reference level. {method}"
    if model.route and model.route.is_penalised and not isinstance(model.rule, CalibratedRule):
        factors = (factor for term in model.recipe.terms for factor in term.factors)
        is_even = any(isinstance(factor, Indicators) and not factor.first for factor in factors)
        aid = (
            "Estimates are in each column's own units, and shrunk by the penalty, so they have no "
            "standard errors or p-values"
        )
        aid += "." if model.is_multilabel else "; for those, fit with purpose='effects'."
        if model.posterior:
            aid += " Credible intervals are in coefficients(), or --json."
        if is_even:
            aid += " Where no level is the reference, compare the levels with each other."
        return aid
    return "Estimates are the weights of the decision function, in each column's own units."
