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

# Dual ascent. Chosen on the benchmarks.
DUAL_FIRST_EPOCHS, DUAL_MOST_EPOCHS = 5, 150  # after the first, hand over if more seem to be left
DUAL_NEAR = 0.2  # a row whose probabilities change by a smaller share needs one Newton step
DUAL_LONGEST_START, DUAL_NEWTON_STEPS, DUAL_STEP_TOL = 0.99, 30, 0.1  # for the other rows
DUAL_SAMPLE_ROWS = 64  # from which the mean row is estimated
DUAL_LEAST_BIAS = 100  # the intercept's curvature, as a multiple of its extra penalty
DUAL_LONGEST_AXIS = 0.6  # a shared axis's variance, as a share of the intercept's square
DUAL_SHARED = 1 / 16  # a column counts as shared from this share of that variance
DUAL_INTERCEPT_SAFETY = 10  # multiplies the estimate of the intercept's part of the gap

# Stochastic steps. The logistic loss curves by at most 1/4, so a step overshoots if it moves its
# row's score by over 8 times the slope. The others were chosen on the benchmarks.
LARGEST_MOVE, TYPICAL_MOVE = 8.0, 3.0
RIDGE_WEIGHT = 20.0  # the penalty's curvature counts so much more, as the loss's is rarely 1/4
RATE_POWER, AVERAGE_POWER = 0.7, 1.5
DELAY_PER_COLUMN, LEAST_DELAY = 10, 1000  # steps before the rate starts to fall
FLAT_LOSS, MOST_SPEED_UP = 0.6, 30  # the rate rises once the loss is below this share of guessing's
ADAPTIVE_DIVISOR, LEAST_ADAPTIVE_RATE = 5, 1e-6  # as in scikit-learn
WIDE_COLUMNS, WIDE_INTERCEPT_GAIN = 10_000, 0.02  # small, since every row moves the intercept
MOST_FILL_IN, FREE_FILL_IN = 4, 2**16  # centring may multiply the stored values, and add so many
FAR_MEAN = 3  # beyond that, only means of so many standard deviations are subtracted
EIGENVALUE_ROWS, POWER_ITERATIONS = 512, 10

# The stochastic kernel. Chosen on the benchmarks.
VALUES_PER_CALL = 2**27  # between calls, Ctrl-C gets through
VALUES_AHEAD, FEWEST_ROWS_AHEAD = 256, 4  # fetched from memory before they are needed
ROW_OVERHEAD = 32  # visiting a row costs as much as so many more values
FEWEST_LAZY_ROWS = STEPS_AT_ONE_RATE = 16
LEAST_SHRINK = 1e-30  # the coefficients' common factor is multiplied in before it underflows
