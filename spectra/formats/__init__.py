"""Readers and writers of spectrum files."""
