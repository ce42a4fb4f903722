"""Notices of the missing values, unseen levels and far-out numbers that prediction meets.

The notice of a single row gives no example. Python remembers each different warning, so a service
would fill its memory and its log with its users' values.
"""

from linsep.base.notices import Notice
from linsep.model.recipe.columns import MISSING, Categories
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import IsMissing
from linsep.model.text.column import TextColumn


def unusual_notice(
    recipe: Recipe, kind: str, name: str, n_rows: int | None = None, examples: str = ""
) -> Notice | None:
    """`kind` is "missing", "unseen-level", "out-of-range" or "stray-words"."""
    column = recipe.column(name)
    where = "" if n_rows is None else f" in {n_rows:,} {'row' if n_rows == 1 else 'rows'}"
    if kind == "out-of-range":
        problem = (
            f"is far outside its training range, {column.spell(column.low)} to "
            f"{column.spell(column.high)}{where and ','}{where}{examples}. Check its unit, and any "
            "code for missing values"
        )
    elif kind == "stray-words":
        problem = f"has a word in place of a value{where}, which was read as missing"
    elif kind == "unseen-level":
        outcome = _outcome(recipe, name, is_missing=False)
        problem = f"has a level that training did not see{examples}{where}; there {outcome}"
    elif _is_used(recipe, name):
        problem = f"has no value{where}; there {_outcome(recipe, name, is_missing=True)}"
    else:
        return None  # its missing values are counted in the columns derived from it
    return Notice(kind, (name,), f"{name!r} {problem}.")


def _is_used(recipe: Recipe, name: str) -> bool:
    return any(column.name == name for column in recipe.used_columns)


def _outcome(recipe: Recipe, name: str, *, is_missing: bool) -> str:
    column = recipe.column(name)
    if not _is_used(recipe, name):
        return "it differs from each level that the formula names"
    if isinstance(column, TextColumn):
        return "it counts as empty"
    if recipe.missing == "keep":
        return "it was skipped"
    has_level = isinstance(column, Categories) and column.code(None) != MISSING
    has_term = any(IsMissing(name) in term.factors for term in recipe.terms)
    if is_missing and (has_level or has_term):
        return "the effect learned for missing values stands in"
    if all(term.is_random for term, _ in recipe.terms_using(name)) and recipe.has_random_terms:
        return "the group's effect is 0"
    if any(term.is_local for term, _ in recipe.terms_using(name)):
        learnt = "missing values" if is_missing else "rare levels"
        return f"the effect learned for any {learnt} stands in, or else the average effect"
    if not isinstance(column, Categories):
        return "the training mean stands in"
    return "the average effect of its levels stands in"
