"""Sobrinho et al., arXiv:2604.22903: three ways to fuse a classical branch with a circuit."""
