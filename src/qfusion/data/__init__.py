"""Data sets, users' files, splits and leakage checks."""
