"""Naive Bayes: a likelihood for each column."""
