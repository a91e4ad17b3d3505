"""Judging a stored version on new rows: its metrics, another version beside it, and drift."""
