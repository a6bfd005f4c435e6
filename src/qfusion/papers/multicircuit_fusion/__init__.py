"""Yurtseven, arXiv:2512.02066: two four-qubit circuits beside a convolutional network."""
