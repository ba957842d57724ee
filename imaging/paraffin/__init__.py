"""Taking the signal of paraffin out of Raman spectra of embedded tissue."""
