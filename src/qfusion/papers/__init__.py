"""A folder for each paper, with its circuit, model, arms and own data. No paper imports another."""
