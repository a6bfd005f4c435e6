"""Hur, Kim and Park (arXiv:2108.00661): a quantum convolutional network against a small classical one."""
