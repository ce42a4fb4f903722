"""The objects and fields of the model format, and the classes and attributes they stand for.

Files hold the names on the left, which never change. After renaming a class, correct its name on
the right; after renaming an attribute, write its field as "field=attribute". A new field needs a
default that gives the old behaviour, since older files lack it.
"""

from typing import NamedTuple


class Layout(NamedTuple):
    """`fields` and `unsaved` are names between spaces. Together they cover every attribute."""

    class_name: str
    fields: str
    unsaved: str = ""

    @property
    def attributes(self) -> dict[str, str]:
        """The attribute that each field stands for."""
        pairs = (field.split("=") for field in self.fields.split())
        return {pair[0]: pair[-1] for pair in pairs}


LAYOUTS = {
    "model": Layout(
        "Model", "recipe rule settings route training estimates notices threshold reading"
    ),
    # How columns become features
    "recipe": Layout("Recipe", "target columns terms weights offset intercept missing derived"),
    "target": Layout("Target", "name classes counts condition"),
    "numeric": Layout("Numeric", "name fill low high"),
    "date": Layout("Date", "name fill low high"),
    "categories": Layout("Categories", "name levels shares boolean"),
    "vector": Layout("Vector", "name fill"),
    "sparse_vector": Layout("SparseVector", "name indices"),
    "term": Layout("Term", "label factors"),
    "values": Layout("Values", "names expressions"),
    "indicators": Layout("Indicators", "column levels first"),
    "is_missing": Layout("IsMissing", "column"),
    "whole": Layout("Whole", "column"),
    "call": Layout("Call", "function arguments"),
    "piecewise": Layout("Piecewise", "argument knots pieces"),
    "among": Layout("Among", "column values"),
    "derived": Layout("Derived", "column expression"),
    # Text
    "text": Layout("TextColumn", "name families designed tokenizer templates lexicons counts"),
    "family": Layout("Family", "view bag weights"),
    "bag": Layout("Bag", "ngrams frequency vocabulary n_buckets"),
    "ngrams": Layout("NGrams", "unit shortest longest lowercase stop_words"),
    "vocabulary": Layout("Vocabulary", "keys spelling"),
    "ngram_weights": Layout("Weights", "scheme norm scale"),
    "designed": Layout("Designed", "name kind entries"),
    # How features become scores
    "linear": Layout("LinearRule", "coef intercept"),
    "calibrated": Layout("CalibratedRule", "coef intercept sharpness"),
    "quadratic": Layout("QuadraticRule", "mean origin factors constant precision"),
    "naive_bayes": Layout("NaiveBayesRule", "linear numeric mean variance"),
    # Uncertainty
    "estimates": Layout(
        "Estimates",
        "method cov covariance free separated limits statistics profile n_clusters n_strata",
        unsaved="notices",
    ),
    "covariance": Layout("Covariance", "factor diagonal"),
    "profile": Layout("Profile", "level low high z"),
    "statistics": Layout(
        "FitStatistics",
        "n_obs df_residual log_lik log_lik_bernoulli deviance null_deviance pseudo_r2 "
        "nagelkerke_r2 aic bic lr_statistic lr_df lr_p_value penalised_log_lik",
    ),
    # The record of the fit
    "settings": Layout(
        "Settings",
        "target positive model features ignore formula text categorical reference text_options "
        "weights offset missing penalty C l1_ratio prior_scale groups one_se costs solver tol "
        "random_state purpose weight_type cluster strata time class_weight max_iter shrinkage "
        "priors unpenalised",
        unsaved="n_jobs memory scheduler",  # they belong to a machine, not to a model
    ),
    "text_options": Layout(
        "TextOptions",
        "ngram_range char_ngram_range min_df weighting n_features tokenizer lexicons templates "
        "designed",
    ),
    "route": Layout("Route", "penalty reason C l1_ratio n_folds purpose validation"),
    "training": Layout(
        "Training",
        "origin n_read n_rows class_weights left_out gaps log_likelihood average_row weight_type",
    ),
    "average_row": Layout("AverageRow", "mean deviation known bag_scores offset"),
    "left_out": Layout("LeftOut", "name kind"),
    "notice": Layout("Notice", "kind columns message"),
    "reading": Layout(
        "Reading", "columns types decimal na_values units marks last_years layout edition"
    ),
}
