"""The models of `linsep.fit`, `linsep.compare` and the command line, by name."""

from linsep.classifiers.specs.base import Spec
from linsep.classifiers.specs.gaussian import Fisher, Lda, LeastSquares, Qda
from linsep.classifiers.specs.glm import Glm
from linsep.classifiers.specs.naive_bayes import NaiveBayes
from linsep.classifiers.specs.perceptron import TablePerceptron
from linsep.objective.families import CLOGLOG, PROBIT

DEFAULT_MODEL = "logistic"
MODELS: dict[str, Spec] = {
    DEFAULT_MODEL: Glm(),
    "probit": Glm(title="Probit regression", family=PROBIT),
    "cloglog": Glm(title="Complementary log-log regression", family=CLOGLOG),
    "lda": Lda(),
    "qda": Qda(),
    "fisher": Fisher(),
    "least-squares": LeastSquares(),
    "perceptron": TablePerceptron(),
    "naive-bayes": NaiveBayes(),
}


def models_taking(option: str) -> list[str]:
    return [name for name, spec in MODELS.items() if option in spec.options]
