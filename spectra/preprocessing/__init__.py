"""Typed preprocessing steps, shared by training, live scoring and imaging."""
