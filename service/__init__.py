"""The HTTP service that trains and serves the engine's models."""
