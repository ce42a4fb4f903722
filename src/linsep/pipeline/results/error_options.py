"""What a user asks of standard errors and intervals."""

from typing import Any, NamedTuple


class ErrorOptions(NamedTuple):
    """The arguments of `Model.coefficients`. `data` holds the training rows, if they were given."""

    data: Any = None
    cov: str | None = None
    cluster: str | None = None
    interval: str | None = None
    level: float = 0.95

    @property
    def names_covariance(self) -> bool:
        return self.cov is not None or self.cluster is not None
