"""The scikit-learn estimators: short adapters onto the dual problem."""
