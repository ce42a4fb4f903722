"""scikit-learn's constructors, which store each argument as it is, written from a list."""

from dataclasses import dataclass
from inspect import get_annotations
from typing import TypeVar, dataclass_transform

Estimator = TypeVar("Estimator", bound=type)


@dataclass_transform(eq_default=False)
def parameters(cls: Estimator) -> Estimator:
    """Give an estimator the `__init__` of a dataclass, from its own annotated attributes.

    Those of a base class follow, if it sets `_lends_parameters`.
    """
    if base := next((b for b in cls.__mro__[1:] if "_lends_parameters" in vars(b)), None):
        own = get_annotations(cls)
        cls.__annotations__ = own | get_annotations(base) | own
    dataclass(cls, eq=False, repr=False, match_args=False)
    # Dask rebuilds and hashes a dataclass from its fields alone, which would lose the fit.
    delattr(cls, "__dataclass_fields__")
    return cls
