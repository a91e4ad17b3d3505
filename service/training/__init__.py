"""From settings and a data set to a model. Needs no server."""
