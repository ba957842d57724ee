"""Fits of a Raman axis, laser line and response, from files or live frames."""
