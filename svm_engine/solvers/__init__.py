"""The dual problem that every estimator poses, and how it is solved."""
