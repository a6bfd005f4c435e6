"""The papers' architectures as torch modules, and the one loop that trains them."""
