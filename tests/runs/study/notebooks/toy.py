# %% [markdown]
# # A notebook for tests
#
# It notes each start in the folder `$TOY_CONTROL`, where a file such as `hold-3` makes seed 3 misbehave.

# %% tags=["parameters"]
seed: int = 0
model: str = "hybrid"  # hybrid or twin
augment: bool = False
rate: float = 0.5
note: str = ""

# %%
# ruff: noqa: E402
import os
import resource
import signal
import sys
import time
from pathlib import Path

import numpy as np

from qfusion.runs import Run

run = Run("toy", choices={"model": ["hybrid", "twin"]})

# %% tags=["fingerprint"]
run.add_fingerprint(model, {"loss": [rate]})

# %%
control = Path(os.environ["TOY_CONTROL"])
with (control / "starts").open("a") as starts:
    starts.write(f"{seed} {os.getpid()} {os.getppid()}\n")
while (control / f"hold-{seed}").exists():
    time.sleep(0.05)
if (control / f"raise-{seed}").exists():
    raise ArithmeticError("the loss is [red]nan[/red]")
if (control / f"die-{seed}").exists():
    os.kill(os.getpid(), signal.SIGKILL)
if (control / f"fill-disk-{seed}").exists():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

# %%
print(f"Working in {Path.cwd()} with {sys.executable}")
print("a warning", file=sys.stderr)
probabilities = np.random.default_rng(seed).dirichlet([rate, rate], size=4)
labels = [0, 1, 1, 0]
accuracy = np.mean(probabilities.argmax(axis=1) == labels)
run.add_evaluation(model, scores={"accuracy": accuracy}, labels=labels, probabilities=probabilities)
run.save()
