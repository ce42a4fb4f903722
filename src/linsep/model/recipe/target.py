"""What a model predicts."""

from dataclasses import dataclass

import numpy as np

from linsep.model.recipe.expressions import Expression, variables_in

Label = bool | int | float | str
# Floats outside this range are spelt with an exponent.
_LEAST_POSITIONAL, _LEAST_LARGE = 1e-5, 1e16


@dataclass(frozen=True)
class Target:
    """The label column, and its classes with the baseline first and the positive class last.

    Grouped rows have `counts` of successes and failures in place of a label. If there is a
    `condition`, its truth is the label, and `name` is how the formula spells it. Rows with
    equal values in the columns of `sets` are a matched set. If it is `multilabel`, each row has a
    list of any of the classes.
    """

    name: str
    classes: tuple[Label, ...] = ()
    counts: tuple[Expression, Expression] | None = None
    condition: Expression | None = None
    sets: tuple[str, ...] = ()
    multilabel: bool = False

    @property
    def exclusive_classes(self) -> tuple[Label, ...]:
        """The classes of which each row has exactly one. Lists of labels leave a single one."""
        return (self.name,) if self.multilabel else self.classes

    @property
    def variables(self) -> tuple[str, ...]:
        if self.counts is None:
            return variables_in(self.condition or self.name)
        return tuple(dict.fromkeys(name for part in self.counts for name in variables_in(part)))

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(map(spelt_label, self.classes))


def spelt_label(label: Label) -> str:
    """Spell a label as the cells that hold it are spelt: "true", "2" for 2.0, and "1e-7"."""
    if isinstance(label, bool):
        return str(label).lower()
    if not isinstance(label, float):
        return str(label)
    if label == 0 or _LEAST_POSITIONAL <= abs(label) < _LEAST_LARGE:
        return np.format_float_positional(label, trim="-")
    return np.format_float_scientific(label, trim="-", exp_digits=1)
