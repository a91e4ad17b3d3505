"""Processes that do the API's heavy work, so that the API stays quick and small."""
