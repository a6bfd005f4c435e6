# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A notebook for tests of editing
#
# Its "network" is a number that names the model and the seed, so a record shows what made it.

# %% tags=["parameters"]
seed: int = 0
model: str = "hybrid"
epochs: int = 3

# %%
# ruff: noqa: E402
import os
import time
from pathlib import Path

import numpy as np

from qfusion.runs import Run

run = Run("lesson")

# %%
net = {"hybrid": 100, "twin": 200}[model] + 10 * seed

# %%
rng = np.random.default_rng(seed)

# %%
fit = net + rng.random() / 2
for _ in range(epochs):
    fit += 1
    while Path(os.environ["TOY_CONTROL"], "hold").exists():
        Path(os.environ["TOY_CONTROL"], "held").touch()
        time.sleep(0.01)

# %%
run.add_evaluation(model, scores={"value": fit})

# %%
print(run.save())
