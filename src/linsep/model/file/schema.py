"""The objects and fields of the model format, and the classes and attributes they stand for.

Files hold the names on the left, which never change. After renaming a class, correct its name on
the right; after renaming an attribute, write its field as "field=attribute". A new field needs a
default that gives the old behaviour, since older files lack it.
"""

from typing import NamedTuple


class SavedObject(NamedTuple):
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
    "model": SavedObject(
        "Fitted",
        "recipe rule settings route training estimates notices threshold reading posterior "
        "label_thresholds abstain_below recalibration",
    ),
    # How columns become features
    "recipe": SavedObject(
        "Recipe", "target columns terms weights offset intercept missing derived"
    ),
    "target": SavedObject("Target", "name classes counts condition sets multilabel"),
    "numeric": SavedObject("Numeric", "name fill low high"),
    "date": SavedObject("Date", "name fill low high"),
    "categories": SavedObject("Categories", "name levels shares boolean"),
    "vector": SavedObject("Vector", "name fill"),
    "sparse_vector": SavedObject("SparseVector", "name indices"),
    "term": SavedObject("Term", "label factors cells is_random"),
    "values": SavedObject("Values", "names expressions"),
    "indicators": SavedObject("Indicators", "column levels first"),
    "is_missing": SavedObject("IsMissing", "column"),
    "whole": SavedObject("Whole", "column"),
    "hats": SavedObject("Hats", "name expression knots"),
    "steps": SavedObject("Steps", "name expression cuts"),
    "pooled": SavedObject("Pooled", "column levels codes"),
    "call": SavedObject("Call", "function arguments"),
    "piecewise": SavedObject("Piecewise", "argument knots pieces"),
    "among": SavedObject("Among", "column values"),
    "derived": SavedObject("Derived", "column expression bands"),
    # Text
    "text": SavedObject(
        "TextColumn", "name families=views designed tokenizer templates lexicons counts"
    ),
    "family": SavedObject("NgramView", "view=name bag weights"),
    "bag": SavedObject("Bag", "ngrams frequency vocabulary n_buckets"),
    "ngrams": SavedObject("NGrams", "unit shortest longest lowercase stop_words"),
    "vocabulary": SavedObject("Vocabulary", "keys spelling"),
    "ngram_weights": SavedObject("Weights", "scheme norm scale"),
    "designed": SavedObject("Designed", "name kind entries"),
    # How features become scores
    "linear": SavedObject("LinearRule", "coef intercept link spacings"),
    "calibrated": SavedObject(
        "CalibratedRule", "coef intercept link sharpness=inverse_temperature", unsaved="spacings"
    ),
    "quadratic": SavedObject("QuadraticRule", "mean origin factors constant precision"),
    "naive_bayes": SavedObject("NaiveBayesRule", "linear numeric mean variance"),
    # Uncertainty
    "estimates": SavedObject(
        "Estimates",
        "method cov covariance free separated limits statistics profile n_clusters n_strata "
        "at_bound variances",
        unsaved="notices",
    ),
    "group_variances": SavedObject("GroupVariances", "std_dev std_error fixed_log_likelihood"),
    "covariance": SavedObject("Covariance", "factor diagonal extra"),
    "profile": SavedObject("Profile", "level low high z"),
    "statistics": SavedObject(
        "FitStatistics",
        "n_obs df_residual log_lik log_lik_bernoulli deviance null_deviance pseudo_r2 "
        "nagelkerke_r2 aic bic lr_statistic lr_df lr_p_value penalised_log_lik",
    ),
    # The record of the fit
    "settings": SavedObject(
        "Settings",
        "target positive model features ignore formula text categorical reference text_options "
        "weights offset missing penalty C l1_ratio prior_scale groups one_se costs solver tol "
        "random_state purpose weight_type cluster strata time class_weight max_iter shrinkage "
        "priors unpenalised bounds alpha penalty_factor standardize fit_intercept order loss "
        "interactions monotone bins",
        unsaved="n_jobs memory scheduler",  # they belong to a machine, not to a model
    ),
    "text_options": SavedObject(
        "TextOptions",
        "ngram_range char_ngram_range min_df weighting n_features tokenizer lexicons templates "
        "designed",
    ),
    "route": SavedObject(
        "PenaltyChoice", "penalty reason C l1_ratio n_folds purpose validation certified_gap"
    ),
    "training": SavedObject(
        "Training",
        "origin n_read n_rows class_weights left_out gaps=n_missing log_likelihood average_row "
        "weight_type n_sets bins",
    ),
    "average_row": SavedObject("AverageRow", "mean deviation known bag_scores offset importance"),
    "bins": SavedObject("Bins", "names edges shares missing common"),
    "recalibration": SavedObject("Recalibration", "slope intercepts origin n_rows log_likelihood"),
    "left_out": SavedObject("LeftOut", "name kind"),
    "notice": SavedObject("Notice", "kind columns message"),
    "reading": SavedObject(
        "Reading", "columns types decimal na_values units marks last_years layout edition"
    ),
}
