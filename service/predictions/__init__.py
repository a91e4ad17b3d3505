"""The prediction path. It makes no database query and no scikit-learn call."""
