"""Priyadharshni and Ravi (2025): a circuit selects features. The selector is in `qfusion.selection`."""
