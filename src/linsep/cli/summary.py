"""`linsep summary`."""

import click

from linsep.api.model import Model, load
from linsep.cli.options import json_flag
from linsep.cli.output import print_json, print_text
from linsep.model.estimates import Estimates


@click.command("summary")
@click.argument("model")
@json_flag
def command(model: str, as_json: bool) -> None:
    """Print what a saved MODEL was fitted to, its coefficients and its notices."""
    print_summary(load(model), as_json)


def _errors(estimates: Estimates) -> dict[str, object]:
    return {name: getattr(estimates, name) for name in ("cov", "n_clusters", "n_strata", "df")}


def print_summary(model: Model, as_json: bool) -> None:
    if not as_json:
        print_text(model.summary())
        return
    kinds = {c.name: c.kind for c in (*model.recipe.columns, *model.training.left_out)}
    print_json(
        {
            "model": model.settings.model,
            "target": model.recipe.target.name,
            "classes": model.classes,
            "purpose": model.purpose,
            "weight_type": model.training.weight_type if model.settings.weights else None,
            "route": model.route,
            "threshold": model.threshold,
            "recalibration": model.recalibration,
            "label_thresholds": model.label_thresholds,
            "abstain_below": model.abstain_below,
            "n_read": model.training.n_read,
            "n_rows": model.training.n_rows,
            "columns": kinds,
            "coefficients": model.coefficients() if hasattr(model.rule, "coef") else None,
            "importance": model.importance() if model.has_curves else None,
            "standard_errors": model.estimates and _errors(model.estimates),
            "statistics": model.estimates and model.estimates.statistics,
            "notices": model.notices,
        }
    )
