"""Uploaded files that are kept for training, and their routes."""
