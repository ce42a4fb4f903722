"""What the fit of any classifier returns."""

from dataclasses import dataclass, field

from linsep.base.notices import Notice
from linsep.model.rules import Rule
from linsep.solvers.solution import Step


@dataclass(frozen=True)
class Fit:
    """A fitted rule, with what the user should know about it and how it was reached."""

    rule: Rule
    notices: tuple[Notice, ...] = ()
    history: list[Step] = field(default_factory=list)
