"""The solvers' constants, and how each was found.

"Chosen on the benchmarks" means tried by hand on the workloads in `benchmarks/`, with no script
that derives the value. Such a constant changes a fit's time, and not what it converges to.
"""

# Accuracy. These are conventions, which docs/logistic.md states.
DEFAULT_TOL = 1e-8
MAX_ITER = 1000
REFINED_VALUES = 1_000_000  # up to so many stored values times scores, fits go on past `tol`
REFINED_VALUES_IF_READ = 50_000_000  # the same, without a penalty or with few parameters
FEW_PARAMETERS = 500

# Limits of float64, with a margin chosen by hand.
LEAST_GOAL = 1e-22  # the decrement is a squared gradient, so it resolves gaps this small
LEAST_DUALITY_GAP = 1e-13

# The choice of a solver. Chosen on the benchmarks.
USEFUL_START = 0.01  # a solver that hands over with a larger gap leaves no start worth having
