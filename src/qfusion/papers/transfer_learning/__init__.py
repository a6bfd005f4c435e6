"""Mari et al. (arXiv:1912.08278): a dressed circuit as the head of a pretrained network."""
