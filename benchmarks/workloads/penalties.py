"""L1 fits, regularisation paths and cross-validation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import datasets
from benchmarks.logistic import CORES, Problem, by_columns
from benchmarks.workload import Contender, Workload, decades

# Each data set's 1 / C at which the first coefficient enters: max |Xᵀ(y - mean y)|.
WIDE_ENTRY, TALL_ENTRY, GENE_ENTRY, ONE_TUMOUR_ENTRY = 198.63849, 82_497.654, 57.689721, 45.246562

TEXT = Problem(10, 1, fit_intercept=False)
TEXT_INTERCEPT = Problem(10, 1)
WIDE = Problem(20 / WIDE_ENTRY, 1)
TALL = Problem(100 / TALL_ENTRY, 1)
IMAGES = Problem(0.1, 1)
GENES = Problem(20 / GENE_ENTRY, 1)
ONE_TUMOUR = Problem(20 / ONE_TUMOUR_ENTRY, 1)
PATH = np.geomspace(1, 100, 100) / WIDE_ENTRY


def one_tumour() -> Any:
    X, y = datasets.gene_expression()
    return X, (y == 1).astype(np.int64)


def adelie_threads(X: Any) -> int:
    return CORES if X.size > 10**6 else 1


def adelie_inputs(X: Any, y: np.ndarray) -> tuple[Any, Any]:
    """Two classes only: with more, adelie's penalty is a group lasso."""
    import adelie

    wrap = adelie.matrix.sparse if sparse.issparse(X) else adelie.matrix.dense
    return wrap(X, n_threads=adelie_threads(X)), adelie.glm.binomial(y.astype(float))


def adelie_path(data: Any, tol: float, Cs: np.ndarray = PATH, intercept: bool = True) -> Any:
    import adelie

    state = adelie.grpnet(
        *adelie_inputs(*data),
        lmda_path=1 / (Cs * len(data[1])),
        intercept=intercept,
        tol=tol,
        early_exit=False,
        progress_bar=False,
        n_threads=adelie_threads(data[0]),
    )
    return state.betas.toarray(), state.intercepts


def adelie(problem: Problem, steps: int, loosest: int = 5) -> Contender:
    """On wide data it reaches one penalty sooner through a short path than directly."""

    def run(data: Any, tol: float) -> Any:
        Cs = problem.C * 1.5 ** np.arange(1 - steps, 1)
        coefs, intercepts = adelie_path(data, tol, Cs, problem.fit_intercept)
        return coefs[-1], intercepts[-1]

    return Contender(
        "adelie", run, decades(loosest, 13), prepare=by_columns, python="ADELIE_PYTHON"
    )


def linsep_path(data: Any) -> Any:
    from linsep import logistic_path

    path = logistic_path(*data, Cs=PATH)
    return path.coefs[:, 0], path.intercepts[:, 0]


def path_objective(data: Any, path: Any) -> float:
    """Return the geometric mean of the objectives, so that every penalty counts alike."""
    (X, y), (coefs, intercepts) = data, path
    losses = np.logaddexp(0, (1 - 2 * y) * (coefs @ X.T + intercepts[:, np.newaxis])).sum(axis=1)
    return np.exp(np.log(losses + np.abs(coefs).sum(axis=1) / PATH).mean())


def with_test_rows(load: Callable[[], Any]) -> Any:
    X, y = load()
    cut = len(y) * 3 // 4
    return X[:cut], y[:cut], X[cut:], y[cut:]


def held_out_loss(data: Any, parameters: Any) -> str:
    X, y = data[2:]
    scores = X @ np.ravel(parameters[0]) + np.ravel(parameters[1])
    return f"test log loss {np.logaddexp(0, (1 - 2 * y) * scores).mean():.4f}"


def linsep_cv(data: Any, l1_ratio: float) -> Any:
    from linsep import LogisticRegressionCV

    model = LogisticRegressionCV(l1_ratios=[l1_ratio], cv=5).fit(*data[:2])
    return model.coef_, model.intercept_


def sklearn_cv(solver: str, l1_ratio: float, n_jobs: int = CORES) -> Contender:
    def run(data: Any) -> Any:
        from sklearn.linear_model import LogisticRegressionCV

        model = LogisticRegressionCV(
            l1_ratios=[l1_ratio],
            cv=5,
            solver=solver,
            scoring="neg_log_loss",
            n_jobs=n_jobs,
            random_state=0,
        ).fit(*data[:2])
        return model.coef_, model.intercept_

    return Contender(f"scikit-learn {solver}, n_jobs={n_jobs}", run)


def adelie_cv(n_penalties: int) -> Contender:
    def run(data: Any) -> Any:
        import adelie

        inputs = adelie_inputs(*data[:2])
        options = {"n_threads": CORES, "progress_bar": False}
        search = adelie.cv_grpnet(*inputs, seed=0, lmda_path_size=n_penalties, **options)
        state = search.fit(*inputs, lmda_path_size=5, **options)
        return state.betas[-1].toarray(), state.intercepts[-1]

    return Contender(
        f"adelie, {n_penalties} penalties", run, prepare=by_columns, python="ADELIE_PYTHON"
    )


def lasso(name: str, title: str, load: Any, problem: Problem, *peers: Contender) -> Workload:
    return Workload(name, title, load, [problem.linsep(), *peers], problem.objective, cap=20)


WORKLOADS = [
    lasso(
        "text-l1",
        "Lasso on IMDB tf-idf, 25,000 x 438,654, C=10, no intercept",
        datasets.imdb_tfidf,
        TEXT,
        TEXT.sklearn("liblinear", decades(4, 7)),
        TEXT.liblinear(ladder=decades(4, 7)),
    ),
    lasso(
        "text-l1-intercept",
        "Lasso on IMDB tf-idf, 25,000 x 438,654, C=10, with an intercept",
        datasets.imdb_tfidf,
        TEXT_INTERCEPT,
        TEXT_INTERCEPT.liblinear(ladder=decades(4, 7)),
    ),
    lasso(
        "wide-l1",
        "Lasso on 2,000 x 20,000, neighbours correlated 0.6, 1/20 of the largest penalty",
        datasets.wide,
        WIDE,
        # Looser rungs fall short, and the copies that they leave behind slow down later ones.
        adelie(WIDE, steps=7, loosest=7),
        WIDE.skglm(decades(4, 8)),
    ),
    Workload(
        "path",
        "Lasso path on 2,000 x 20,000, 100 penalties down to 1/100 of the largest",
        datasets.wide,
        [
            Contender("linsep", linsep_path),
            Contender(
                "adelie", adelie_path, decades(5, 12), prepare=by_columns, python="ADELIE_PYTHON"
            ),
        ],
        path_objective,
    ),
    lasso(
        "tall-l1",
        "Lasso on 1,000,000 x 100, 1/100 of the largest penalty",
        datasets.tall_easy,
        TALL,
        adelie(TALL, steps=1, loosest=3),
        TALL.glum(decades(1, 7)),
        TALL.skglm(decades(3, 8)),
    ),
    lasso(
        "softmax-l1",
        "Softmax lasso on 10,000 Fashion-MNIST images, 10 classes, C=0.1",
        partial(datasets.fashion_mnist, "t10k"),
        IMAGES,
        IMAGES.cyanure(decades(1, 7)),
        IMAGES.sklearn("saga", decades(3, 6)),
    ),
    lasso(
        "genes-l1",
        "Lasso on gene expression, 83 x 2,308, one kind of tumour against the rest",
        one_tumour,
        ONE_TUMOUR,
        adelie(ONE_TUMOUR, steps=4),
        ONE_TUMOUR.skglm(),
        ONE_TUMOUR.liblinear(threads=1),
    ),
    lasso(
        "genes-softmax-l1",
        "Softmax lasso on the same genes, 4 kinds of tumour",
        datasets.gene_expression,
        GENES,
        GENES.cyanure(decades(3, 8)),
        GENES.sklearn("saga", decades(4, 8)),
    ),
    Workload(
        "cv-l1",
        "Five-fold choice of a lasso's C on 1,500 x 20,000, and the final fit",
        partial(with_test_rows, datasets.wide),
        [
            Contender("linsep", partial(linsep_cv, l1_ratio=1)),
            adelie_cv(20),
            adelie_cv(100),
            sklearn_cv("liblinear", 1),
        ],
        note=held_out_loss,
        warm_up=lambda data: (data[0][:200, :400].copy(), data[1][:200]),
    ),
    Workload(
        "cv-l2",
        "Five-fold choice of a ridge's C on 75,000 x 100, correlated 0.9, and the final fit",
        partial(with_test_rows, partial(datasets.synthetic, 100_000, 100, correlation=0.9)),
        [
            Contender("linsep", partial(linsep_cv, l1_ratio=0)),
            sklearn_cv("newton-cholesky", 0),
            sklearn_cv("newton-cholesky", 0, n_jobs=1),
            sklearn_cv("lbfgs", 0),
        ],
        note=held_out_loss,
    ),
]
