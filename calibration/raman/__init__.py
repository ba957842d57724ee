"""Exposure control, gates, spike removal and procedures for Raman rigs."""
