"""Alavi et al., arXiv:2610.21395: a circuit's readouts as a second view of the data."""
