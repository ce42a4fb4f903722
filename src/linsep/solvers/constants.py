"""The solvers' constants, and how each was found.

"Chosen on the benchmarks" means tried by hand on the workloads in `benchmarks/`, with no script
that derives the value. Such a constant changes a fit's time, and not what it converges to.
Compiled kernels keep the values that they were cached with: after a change, clear `__pycache__`.
"""

# Accuracy. These are conventions, which docs/logistic.md states.
DEFAULT_TOL = 1e-8
CERTIFIED_TOL = 1e-4  # for a table of text or vectors, where a duality gap proves it
MAX_ITER = 1000
REFINED_VALUES = 1_000_000  # up to so many stored values times scores, fits go on past `tol`
REFINED_VALUES_IF_READ = 50_000_000  # the same, without a penalty or with few parameters
FEW_PARAMETERS = 500

# Limits of float64, with margins chosen by hand.
TINY = 1e-300  # keeps a divisor above 0
ROUNDING = 1e-12  # values that differ by less than this share may differ by rounding alone
LEAST_GAP = 1e-14  # a smaller share of the objective is lost in its sum
LEAST_GOAL = 1e-22  # the decrement is a squared gradient, so it resolves gaps this small
LEAST_PROXIMAL_GOAL = 1e-16  # a proximal step's gain is a difference, and resolves less
LEAST_DUALITY_GAP = 1e-13
LEAST_SINGLE_GAP = 1e-9  # that a solver in float32 can be relied on to reach

# The line search. Wolfe's conditions have the values of Nocedal and Wright, section 3.1.
SUFFICIENT_DECREASE, SUFFICIENT_FLATTENING = 1e-4, 0.9
# The others were chosen by hand, on problems such as those of tests/harsh.py.
DEEPEST_CUT, SHALLOWEST_CUT = 0.02, 0.5  # the shares to which a step that is too long is cut
STRAIGHT, STRETCH = 0.99, 10.0  # a step that leaves this share of the slope is made so much longer
MAX_TRIALS = 100

# Judging convergence. Chosen by hand, and checked by tests/fuzz/test_convergence.py.
# The decrement from a preconditioner may be too small by these factors.
SAFETY_FULL, SAFETY_BY_CLASS, SAFETY_POOLED = 2.0, 30.0, 100.0
SAFETY_SPLIT, SAFETY_DIAGONAL, SAFETY_GRADIENT = 300.0, 1000.0, 1e4
SAFETY_INTERCEPT = 1000.0  # the same for the intercept's part of a duality gap
MOST_IDLE_ITERATIONS = 20  # without progress, before a solver counts as stalled
MOST_RESTARTS = 3  # of a stalled L-BFGS, each with a new preconditioner
QUADRATIC_RATE = 0.05  # a gap that falls to this share in one step converges quadratically
FADING_RATE = 0.3  # a little below 1 / e, the rate while some rows' loss runs to 0
FADED_GAP = 1e-20  # no fit waits for such rows beyond this gap
SHORT_FIT = 8  # too few Newton steps for a huge value's curvature to fall and then settle
LONG_FIT = 50  # beyond so many iterations, the gain of one says little about what is left
SCREENING_ROWS, SCREENING_SLACK = 256, 10.0  # the subsample that rules out masking, and its error
# A step is unsafe if it takes this share off a coefficient whose loss has no more than these
# shares of its penalty's slope: the first for a large coefficient, the second for a small one.
MARKED_SHRINKAGE, LITTLE_SLOPE, NEXT_TO_NO_SLOPE = 0.1, 0.5, 1e-3

# Everything below was chosen on the benchmarks, as were the formulas in costs.py.
USEFUL_START = 0.01  # a solver that hands over with a larger gap leaves no start worth having

# Newton's first step is lengthened only within these log odds of the classes, and by this factor
# at most. Where the curvature is at its greatest, any factor below 2 still descends.
EVEN_LOG_ODDS, LONGEST_FIRST_STEP = 0.7, 1.7

# The subsample has this share of the rows, within the limits that follow.
SUBSAMPLE_SHARE, SUBSAMPLE_VALUES = 1 / 32, 2**22
SUBSAMPLE_LEAST_ROWS, SUBSAMPLE_ROWS_PER_PARAMETER = 2000, 30
SUBSAMPLE_LARGEST_SHARE = 0.2  # or there is no subsample
SUBSAMPLE_MAX_ITER, SUBSAMPLE_PROXIMAL_TOL = 30, 1e-4
SUBSAMPLE_HESSIAN_BUDGET = 10  # in iterations on all rows

# L-BFGS keeps so many pairs, or the second number from so many parameters on.
MEMORY, SHORT_MEMORY, MANY_PARAMETERS = 20, 7, 100_000
FAST_DIGITS = 1.3  # gained in an iteration, above which no preconditioner is renewed
# A preconditioner may take the time of so many iterations, beyond those already made.
BUDGET, BUDGET_WHEN_EXACT = 6.0, 50.0
DIAGONAL_COST = 12.0  # in iterations; it takes fewer, but a new one gains little
SAMPLED_ROWS_PER_COLUMN = 8.0  # at least, for a first Hessian
FULL_SAMPLE_GROWTH, CLASS_SAMPLE_GROWTH = 4, 1.25  # from one preconditioner to the next
LEVERAGE_SAMPLE_GROWTH = 1.25  # the same for rows drawn by leverage, which miss little
QUICK_HESSIAN = 3.0  # in iterations; one that takes no more is renewed after any poor step
LEVERAGE_PROBES = 7  # random directions along which a row's leverage is measured
CLOSE_CLASSES = 1 / 8  # a group with this share of its classes' curvature gets a block of its own
CONFUSION_ROWS = 300  # to a class, from which such groups are found
SINGLE_COLUMNS = 64  # from so many, a sample's Hessian is tried in single precision,
SINGLE_EIGENVALUE = 3e-5  # and kept if, with a unit diagonal, it has no smaller eigenvalue
SINGLE_COST = 0.5  # as a share of the time in double precision
COMMON_COLUMNS, COMMON_ROWS = 255, 4000  # a split preconditioner's exact part, and its sample
MAX_HESSIAN_VALUES = 2**26  # 512 MB

# Working sets. Near misses join, since the step that the others take may push them over.
NEAR_MISS = 0.95
LEAST_ROOM, HESSIAN_ROOM, COLUMNS_ROOM = 30, 400, 1500  # sizes of a first working set
MOST_COEFFICIENTS = 6000  # in a working set's Hessian
COSTLY_HESSIAN = 2e8  # multiplications; such a Hessian is kept while it gives good steps,
KEPT_HESSIAN_RATE = 0.03  # which shrink the gap to this share
COEFFICIENTS_WORTH_A_KERNEL = 200  # with more, coordinate descent starts the active-set method
STARTING_SWEEPS, MOST_ROUNDS = 60, 30  # of that descent, and of that method

# Coordinate descent. Costs are in stored values visited.
OVERRELAXATION = 1.3  # speeds up correlated problems; any factor below 2 still descends
VISIT_POWER = 0.5  # a coordinate's visits grow as this power of its gain for its cost
DENSE_OVERRELAXATION, DENSE_VISIT_POWER = 1.5, 0.25  # dense columns differ less from each other
MOST_VISITS, MOST_SWEEPS = 8, 200  # to a coordinate in one sweep, and in one Newton step
LAST_SWEEP_SHARE = 0.03  # of a Newton step's gain, below which sweeps end
ITERATION_OVERHEAD, COORDINATE_OVERHEAD = 200_000, 30
PRODUCTS_PER_VISIT = 20  # that BLAS makes while a loop visits one stored value
PATH_BATCH, PATH_BATCH_SPAN = 8, 0.65  # one pass checks so many penalties, within this ratio
# Dual ascent. Chosen on the benchmarks.
DUAL_FIRST_EPOCHS, DUAL_MOST_EPOCHS = 5, 150  # after the first, hand over if more seem to be left
DUAL_NEAR = 0.2  # a row whose probabilities change by a smaller share needs one Newton step
DUAL_LONGEST_START, DUAL_NEWTON_STEPS, DUAL_STEP_TOL = 0.99, 30, 0.1  # for the other rows
DUAL_NEGLIGIBLE = 0.02  # a row with a smaller share of the last epoch's mean gap gets no step
DUAL_OUTLYING, DUAL_REVISITS = 10.0, 2  # a row with so many times that gap gets more visits
DUAL_SLOWEST_RESIDUAL = 0.8  # least squares hands over once an epoch leaves more of it
MERGES = 4  # of two threads' parameters, in an epoch
MERGE_COST = 200_000  # values to visit between two merges, beyond one for each column
DUAL_SAMPLE_ROWS = 64  # from which the mean row is estimated
DUAL_LEAST_BIAS = 100  # the intercept's curvature, as a multiple of its extra penalty
DUAL_LONGEST_AXIS = 0.6  # a shared axis's variance, as a share of the intercept's square
DUAL_SHARED = 1 / 16  # a column counts as shared from this share of that variance
DUAL_INTERCEPT_SAFETY = 10  # multiplies the estimate of the intercept's part of the gap

# The softmax's dual ascent. Chosen on five sets of texts, of 4 to 77 classes.
SOFTMAX_LEAST_BIAS = 0.05  # the intercept's square, as a share of a row's
SOFTMAX_OVERRELAXATION, SOFTMAX_DEEPEST_CUT = 1.5, 0.3  # which leaves this much of a share
SOFTMAX_NEWTON_STEPS, SOFTMAX_STEP_TOL = 20, 0.1  # for one row
SOFTMAX_LEAST_VISITS = 0.25  # to each row in an epoch
SOFTMAX_SPAN, SOFTMAX_MOST_EPOCHS = 8, 400  # hand over if, at the rate of a span, more are left
SOFTMAX_BALANCE_TOL = 1e-6  # the share of the classes' imbalance that a certificate neglects
SOFTMAX_VALUES_PER_CALL = 2**30  # between calls, Ctrl-C gets through

# Dual ascent for sets of labels. Chosen on news stories with 90 topics.
LABELS_AT_ONCE = 32  # two cache lines of float32 for each feature
LABEL_FEW_COLUMNS = 300  # up to so many, L-BFGS is the faster
LABEL_NEWTON_STEPS, LABEL_STEP_TOL = 30, 0.05  # for a row; the last bounds the squared steps' sum
LABEL_WORST_SHARE, LABEL_EXTRA_VISITS = 0.1, 8  # the rows with most of the gap, between two epochs
LABEL_PATIENCE = 6  # it hands over if so many epochs do not halve the gap,
LABEL_LEAST_GAP = 1e-6  # or at this gap, below which single precision proves nothing

# L-BFGS for sets of labels on dense rows.
LABEL_FEW_DENSE_COLUMNS = 128  # so many are worth making dense, however few a row has
LABEL_MOST_COPIED = 2**27  # values in single precision, for each thread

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

# Support vector machines. The tolerance is a convention; the rest were chosen on the benchmarks.
SVM_TOL = 1e-6
SHRINKING = 1.5  # a row at a bound is set aside from this many times the typical violation
OUTLYING, REVISITED_SHARE = 4.0, 0.5  # rows with so many times that get up to this share of visits
NEGLIGIBLE = 0.15  # a smaller share of the last epoch's typical violation is not worth a step
LEAST_EPOCH = 0.02  # the work that an epoch of few rows counts as, so that `max_iter` bounds time
CHECK_SPACING = 1.1  # the work grows by this factor between checks of the duality gap
STEP_SHARE = 0.995  # of the way to the nearest bound, for an interior point
# Rounding errors have taken over if, this near the end, so many iterations do not lower the gap.
IDLE_BELOW, INTERIOR_IDLE_ITERATIONS = 1e-10, 3
INTERIOR_FEW_COLUMNS = 300  # up to so many are solved for directly, even if the rows are fewer
INTERIOR_ITERATIONS, INTERIOR_MOST_SIZE = 20, 4096  # as a rule; and the largest linear system
FEWEST_KEPT, KEPT_FACTOR = 1000, 2.0  # rows kept apart: this factor times sqrt(rows * columns)
ROWS_TO_EACH_KEPT = 3  # merging the others pays from so many
ROUGH_GAP, ROUGH_ITERATIONS = 1e-2, 30  # for a start that only shows which rows are near the margin
SMOOTHING, SMOOTHED_GAP = 0.05, 1e-5  # the width over which that start rounds the hinge's corner
