"""The models of `linsep.fit`, `linsep.compare` and the command line, by name."""

from linsep.base.errors import InputError
from linsep.classifiers.gaussian.fisher import Fisher
from linsep.classifiers.gaussian.lda import Lda
from linsep.classifiers.gaussian.least_squares import LeastSquares
from linsep.classifiers.gaussian.qda import Qda
from linsep.classifiers.naive_bayes.likelihoods import NaiveBayes
from linsep.classifiers.specs.base import Spec
from linsep.classifiers.specs.glm import Glm
from linsep.classifiers.specs.perceptron import TablePerceptron
from linsep.classifiers.specs.svm import Svm
from linsep.objective.families import CLOGLOG, PROBIT

DEFAULT_MODEL = "logistic"
MODELS: dict[str, Spec] = {
    DEFAULT_MODEL: Glm(),
    "probit": Glm(title="Probit regression", family=PROBIT),
    "cloglog": Glm(title="Complementary log-log regression", family=CLOGLOG),
    "svm": Svm(),
    "lda": Lda(),
    "qda": Qda(),
    "fisher": Fisher(),
    "least-squares": LeastSquares(),
    "perceptron": TablePerceptron(),
    "naive-bayes": NaiveBayes(),
}


def spec_named(name: str) -> Spec:
    """A saved model may name one that a later release added. It predicts all the same."""
    if name not in MODELS:
        raise InputError(f"The kind of model, {name!r:.40}, is unknown here; upgrade linsep.")
    return MODELS[name]


def models_taking(option: str) -> list[str]:
    return [name for name, spec in MODELS.items() if option in spec.options]
