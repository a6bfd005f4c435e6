"""A user's hybrid model, or ours on a user's data, through the same controls as the papers.

`auditor.audit` takes these steps, and `reference` calls it with our own model. `names` lists the arms.

1. Read: `settings` checks the options and `arrays` the data. `design` draws the splits, and `preparation`
   preprocesses one.
2. Find the circuits: `networks` builds the user's model, whose parts stay as they are. `routing` intercepts
   its calls of circuits, and `calls` puts each in one form. `reading` finds the numbers that the gates get,
   as a table (`gates`), by running the function or from a trace of it (`gate_trace`).
3. Probe: `probe` learns how the model is wired, with `observing`, `outputs` and `frozen_parts`, and `checks`
   holds each shortcut to the plain way.
4. Fit: `controls` and `planting` answer in the circuits' place, and `optimisers` has a user's recipe train
   them. `fitting` and `baselines` tune and test each arm, `workers` shares that out, and `folder` keeps it.
5. Judge: `judging` gives the verdicts, `report` puts them into words, `rendering` and `figures` lay
   those out, and `result` is what the user gets.

A model with `fit` and `predict` needs no step 2. `estimators` probes and fits it whole, or `kernel_svms`
swaps its kernel, whose feature map `feature_maps` looks for.
"""

from qfusion.auditing.auditor import audit
from qfusion.auditing.reference import audit_reference
from qfusion.auditing.result import Audit

__all__ = ["Audit", "audit", "audit_reference"]
