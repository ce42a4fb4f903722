"""The steps from training rows to a model: summarise them, choose a penalty, and fit."""

from dataclasses import replace

from linsep.base.checks import check_choice
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.base.progress import report_progress
from linsep.base.threads import thread_count
from linsep.classifiers.column_groups import ColumnGroup
from linsep.classifiers.specs.base import Spec
from linsep.classifiers.specs.glm import Glm
from linsep.features.builder import RecipeBuilder
from linsep.features.roles import Roles, roles_of
from linsep.features.table_summary import code_levels
from linsep.features.text.options import WEIGHTINGS
from linsep.inference.posterior import has_posterior, is_quick
from linsep.model.fitted import Fitted
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Indicators
from linsep.model.record import PenaltyChoice
from linsep.model.settings import Settings
from linsep.pipeline.bins import with_bins
from linsep.pipeline.column_checks import code_notices, leak_notices
from linsep.pipeline.glm_steps import fit_glm_table, with_posterior
from linsep.pipeline.missing_shifts import with_missing_shifts
from linsep.pipeline.penalised import fit_penalised
from linsep.pipeline.rows.memory import FrameRows, TableRows, rows_of
from linsep.pipeline.settings import spec_of
from linsep.pipeline.training import Prepared, Result, Validation
from linsep.pipeline.weight_types import settle_weights
from linsep.readers import Table


def recipe_builder(
    rows: TableRows, roles: Roles, settings: Settings, table: Table
) -> tuple[RecipeBuilder, tuple[Notice, ...]]:
    """Summarise the rows, and settle what their weights mean."""
    report_progress("Summarising the columns")
    is_ordered = spec_of(settings).orders_classes
    if isinstance(rows, FrameRows):
        kept = roles.plan.target.variables if is_ordered else ()
        rows.frame = code_levels(
            rows.frame, roles.plan, table.types.counted, thread_count(settings.n_jobs), kept
        )
    roles, all_rows, notices = settle_weights(rows, roles, settings, table)
    order: list[str] = []
    if is_ordered:
        from linsep.pipeline.ordered_classes import class_order

        order = class_order(roles, all_rows, settings)
    builder = RecipeBuilder(
        rows.scan, roles, all_rows, settings.positive, settings.reference, order
    )
    if roles.formula.sets:
        from linsep.pipeline.set_checks import check_options

        check_options(rows, builder, settings)
    _check_classes(builder, settings)
    if settings.missing == "error":
        builder.refuse_missing()
    return builder, notices


def fit_rows(
    rows: TableRows,
    roles: Roles,
    settings: Settings,
    table: Table,
    *,
    validation: Validation | None = None,
    infer: bool = True,
) -> Fitted:
    """Without `infer`, the model only predicts: it may lack standard errors and some notices."""
    builder, notices = recipe_builder(rows, roles, settings, table)
    if builder.all.is_multilabel and not builder.groupings:
        from linsep.pipeline.multilabel_steps import fit_multilabel_table

        return fit_multilabel_table(rows, builder, settings, validation, table.name, notices)
    spec = spec_of(settings)
    if builder.groupings:
        from linsep.pipeline.mixed_steps import fit_mixed_table

        result = fit_mixed_table(rows, builder, settings, validation)
    elif spec.learns_curves or builder.formula.smooths:
        from linsep.pipeline.additive_steps import fit_additive_table

        result = fit_additive_table(rows, builder, settings, validation)
    elif isinstance(spec, Glm):
        if settings.monotone:
            from linsep.pipeline.monotone import with_monotone_bounds

            settings = with_monotone_bounds(settings, builder)
        result = fit_glm_table(rows, builder, settings, validation, infer)
    else:
        result = _fit_other(rows, builder, settings, spec, validation)

    prepared, rule, estimates = result.prepared, result.fit.rule, result.estimates
    signature = None
    is_of_rows = builder.weights_are_counts and not builder.groupings
    if estimates and is_of_rows:
        signature = estimates.statistics.log_lik_bernoulli  # which saves scoring the rows
    notices += (*prepared.notices, *result.fit.notices, *result.notices)
    if infer:
        is_grouped = bool(builder.groupings or settings.cluster or settings.groups)
        notices += (
            *leak_notices(prepared.source, prepared.recipe),
            *code_notices(
                prepared.source, prepared.recipe, prepared.summary.summaries, is_grouped=is_grouped
            ),
        )
    model = Fitted(
        prepared.recipe,
        rule,
        # A model never connects by itself, least of all one that was loaded from a file.
        replace(settings, scheduler=None, memory=None),
        result.choice,
        prepared.training(table.name, rule, signature),
        estimates,
        notices,
        settings.threshold,
        posterior=result.posterior,
    )
    if infer and has_posterior(model) and is_quick(prepared.source):
        model = with_posterior(model, prepared.source)
    if infer:
        model = with_bins(model, builder.all, prepared.source)
    return with_missing_shifts(model, prepared)


def refit(model: Fitted, table: Table) -> Fitted:
    settings, roles = settings_to_refit(model, model.settings)
    with rows_of(table, roles.wanted, settings) as rows:
        refitted = fit_rows(rows, roles, settings, table)
    return replace(
        refitted,
        threshold=model.threshold,
        abstain_below=model.abstain_below,
        reading=model.reading,
    )


def settings_to_refit(model: Fitted, settings: Settings) -> tuple[Settings, Roles]:
    """Narrow settings to the columns that a model uses, and to its meaning of weights."""
    recipe = model.recipe
    columns = list(dict.fromkeys([*recipe.training_inputs, *settings.design_columns]))
    settings = settings.within(columns)
    if settings.formula is None:  # a column may be both a feature and, only now, the groups
        features = [name for name in recipe.inputs if name != settings.offset]
        are_named = settings.features is None or set(features) <= set(settings.features)
        if not are_named or set(features) & set(settings.design_columns):
            settings = replace(settings, features=tuple(features))
    if recipe.weights is not None and model.training.weight_type is not None:
        settings = replace(settings, weight_type=model.training.weight_type)
    if model.route and model.route.validation and settings.purpose == "auto":
        settings = replace(settings, purpose="prediction")
    roles = roles_of(settings, columns)
    check_choice(settings.text_options.weighting, "The model's weighting", WEIGHTINGS)
    if model.is_multilabel:  # even if these rows have one label each
        target = replace(roles.plan.target, multilabel=True)
        roles = replace(roles, plan=replace(roles.plan, target=target))
    return settings, roles


def _check_classes(builder: RecipeBuilder, settings: Settings) -> None:
    if (n_classes := len(builder.all.class_weights)) == 2 or builder.all.is_multilabel:
        return
    offset = None if builder.order else builder.formula.offset  # ordered classes share a score
    for name, given in ("costs", settings.costs), ("An offset", offset):
        if given is not None:
            raise InputError(
                f"{name} can be given for two classes only, and there are {n_classes}."
            )


def _fit_other(
    rows: TableRows,
    builder: RecipeBuilder,
    settings: Settings,
    spec: Spec,
    validation: Validation | None,
) -> Result:
    # The default model needs none of this code, and a small fit is mostly imports.
    from linsep.classifiers.specs.svm import Svm
    from linsep.selection.temperature import calibration_splits, fit_calibrated

    lacks_intercept = not builder.formula.intercept and "fit_intercept" not in spec.options
    if lacks_intercept or not builder.terms:
        raise InputError(f"{spec.title} needs an intercept and a term; change the formula.")
    if builder.formula.offset is not None and not spec.takes_offset:
        raise InputError(f"{spec.title} takes no offset; use model='logistic'.")
    if spec.has_independent_columns and any(len(term) > 1 for term in builder.terms):
        raise InputError(f"{spec.title} takes each column alone, so it has no interaction.")
    prepared = Prepared(rows, builder, settings, "prediction", is_penalised=spec.chooses_c)
    if settings.formula is None and settings.penalty != "none":
        prepared.cap_strays()
    if prepared.source.n_columns == 0:
        raise InputError(f"{spec.title} needs at least one feature.")
    if isinstance(spec, Svm):
        penalty, choice = spec.penalty, PenaltyChoice("l2", "a support vector machine needs one")
        if penalty.shrinks:
            choice = PenaltyChoice(penalty.kind, "you asked for it", penalty.C, penalty.l1_ratio)
        return fit_penalised(prepared, choice, validation)
    report_progress("Fitting")
    if settings.priors is not None:
        spec = replace(spec, priors=prepared.priors)  # type: ignore[call-arg]
    groups, splits = _column_groups(prepared.recipe), []
    if spec.calibrates_on_held_out(prepared.source, groups):
        splits = calibration_splits(prepared.raw, prepared.holdout())
    return Result(prepared, fit_calibrated(spec, prepared.class_weighted, groups, splits))


def _column_groups(recipe: Recipe) -> list[ColumnGroup]:
    groups = []
    for term, span in zip(recipe.terms, recipe.spans, strict=True):
        kind = "numeric"
        if all(isinstance(factor, Indicators) for factor in term.factors):
            kind = "categorical"
        elif term.whole is not None and not recipe.column(term.whole).standardised.all():
            kind = "text"
        groups.append(ColumnGroup(kind, span.start, span.stop))
    return groups
