"""The models of `linsep.fit`, `linsep.compare` and the command line, by name."""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module

from linsep.base.errors import InputError
from linsep.classifiers.specs.base import Spec
from linsep.classifiers.specs.glm import Glm
from linsep.objective.families import CLOGLOG, PROBIT


def _on_demand(module: str, name: str) -> Callable[[], Spec]:
    """Import a spec when it is first used, so that a fit waits for no other model's code."""
    return lambda: getattr(import_module(f"linsep.classifiers.{module}"), name)()


DEFAULT_MODEL = "logistic"
MODELS: dict[str, Callable[[], Spec]] = {
    DEFAULT_MODEL: Glm,
    "probit": partial(Glm, title="Probit regression", family=PROBIT),
    "cloglog": partial(Glm, title="Complementary log-log regression", family=CLOGLOG),
    "ordinal": _on_demand("specs.ordinal", "ProportionalOdds"),
    "additive": _on_demand("additive.spec", "Additive"),
    "svm": _on_demand("specs.svm", "Svm"),
    "lda": _on_demand("gaussian.lda", "Lda"),
    "qda": _on_demand("gaussian.qda", "Qda"),
    "fisher": _on_demand("gaussian.fisher", "Fisher"),
    "least-squares": _on_demand("gaussian.least_squares", "LeastSquares"),
    "perceptron": _on_demand("specs.perceptron", "TablePerceptron"),
    "naive-bayes": _on_demand("naive_bayes.likelihoods", "NaiveBayes"),
}


@cache
def spec_named(name: str) -> Spec:
    """A saved model may name one that a later release added. It predicts all the same."""
    if name not in MODELS:
        raise InputError(f"The kind of model, {name!r:.40}, is unknown here; upgrade linsep.")
    return MODELS[name]()


def models_taking(option: str) -> list[str]:
    return [name for name in MODELS if option in spec_named(name).options]
