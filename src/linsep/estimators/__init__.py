"""The scikit-learn estimators: the only code that imports scikit-learn."""
