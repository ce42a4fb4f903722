"""The textbook's ideas, computed live by the real estimators.

PRML is Bishop's *Pattern Recognition and Machine Learning*, and SLP is Jurafsky and Martin's
*Speech and Language Processing* (third edition draft).
"""

# Each lesson's module and title. Its function has the lesson's name.
LESSONS = {
    "geometry": ("boundaries", "The geometry of a boundary"),
    "ambiguous-regions": ("boundaries", "Many classes: ambiguous regions, and their cure"),
    "least-squares": ("projections", "Least squares under outliers and masking"),
    "fisher": ("projections", "Fisher's direction against the mean difference"),
    "perceptron": ("learning", "The perceptron on AND and XOR"),
    "bayes": ("probabilities", "Sigmoid and softmax from Bayes' theorem"),
    "descent": ("learning", "IRLS against three kinds of gradient descent"),
    "basis-functions": ("bases", "Where a line fails, basis functions succeed"),
    "priors": ("probabilities", "L1 and L2 penalties as priors"),
    "naive-bayes": ("words", "Naive Bayes counts correlated features twice"),
    "sentiment": ("words", "Scoring a review with six designed features"),
    "weights": ("words", "A weight against a raw frequency"),
    "confounding": ("studies", "Odds ratios, crude and adjusted"),
    "separation": ("studies", "Separation, and Firth's way out"),
    "calibration": ("studies", "An ROC curve says nothing of calibration"),
}
