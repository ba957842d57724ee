"""Backgrounds, absorbance, gates and checks for the FTIR and QCL rigs."""
