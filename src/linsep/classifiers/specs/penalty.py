"""The options that describe a penalty, resolved in one place for every interface."""

import math
from dataclasses import dataclass
from typing import Any

from linsep.base.checks import check_choice, check_number
from linsep.base.errors import InputError

PENALTIES = ("auto", "none", "firth", "l2", "l1", "elasticnet")
_L1_RATIOS = {"l1": 1.0, "elasticnet": 0.5}


@dataclass(frozen=True)
class PenaltySpec:
    """One of `PENALTIES`, with its strength. "auto", or a `C` of None, leaves that to the data."""

    kind: str = "auto"
    C: float | None = None
    l1_ratio: float = 0.0

    @classmethod
    def of(
        cls,
        penalty: str = "auto",
        *,
        C: Any = None,
        alpha: Any = None,
        prior_scale: Any = None,
        l1_ratio: Any = None,
    ) -> "PenaltySpec":
        """Resolve the options as users give them. None stands for one that was not given."""
        check_choice(penalty, "penalty", PENALTIES)
        share = _L1_RATIOS.get(penalty, 0.0)
        if l1_ratio is not None:
            l1_ratio = check_number(l1_ratio, "l1_ratio", 0, 1)
            if penalty not in ("auto", "elasticnet") and l1_ratio != share:
                raise InputError(f"l1_ratio is for penalty='elasticnet', not {penalty!r}.")
            share = l1_ratio
        C = _strength(share, C=C, alpha=alpha, prior_scale=prior_scale)
        if penalty in ("none", "firth") and C not in (None, math.inf):
            raise InputError(f"penalty={penalty!r} has no strength, so give no C or prior.")
        if penalty in ("none", "firth") or math.inf == C:
            return cls("firth" if penalty == "firth" else "none", math.inf)
        if penalty == "auto" and C is None and l1_ratio is None:
            return cls()
        return cls({0.0: "l2", 1.0: "l1"}.get(share, "elasticnet"), C, share)

    @property
    def shrinks(self) -> bool:
        return self.kind in ("l2", "l1", "elasticnet")


NO_PENALTY = PenaltySpec("none", math.inf)


def _strength(l1_ratio: float, **options: Any) -> float | None:
    """Return C, from whichever one option sets it."""
    given = {name: value for name, value in options.items() if value is not None}
    if len(given) > 1:
        names = " and ".join(list(given)[:2])
        raise InputError(f"{names} both set the penalty's strength: give only one.")
    if "alpha" in given:
        alpha = check_number(given["alpha"], "alpha")
        return 1 / alpha if alpha else math.inf
    if "prior_scale" in given:
        scale = check_number(given["prior_scale"], "prior_scale", strict=True, or_else=(math.inf,))
        if l1_ratio not in (0, 1):
            raise InputError(
                "prior_scale describes a Gaussian prior (L2) or a Laplace prior (L1), but "
                f"l1_ratio={l1_ratio} mixes the two. Give C instead."
            )
        # C is the variance of the Gaussian, and the scale of the Laplace law.
        return scale if l1_ratio == 1 else scale * scale
    return check_number(options["C"], "C", strict=True, or_else=(math.inf,)) if given else None
