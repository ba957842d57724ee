"""The classification methods, as scikit-learn estimators."""
