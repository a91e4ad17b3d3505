"""Taking models to other servers and tools, and bringing them in."""
