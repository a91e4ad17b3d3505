"""Stored models: artifacts, versions, aliases and metadata."""
