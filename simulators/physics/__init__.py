"""Seeded optics and tissue behind the emulators."""
