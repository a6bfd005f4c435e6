"""A user's hybrid model, or ours on a user's data, through the same controls as the papers.

`auditor.audit` takes these steps, and `reference` calls it with our own model.

1. Read: `inputs` checks the options and the data, and `design` draws the splits.
2. Probe: `networks` builds the model, and `probe` learns how it is wired. `trunks` finds its frozen parts.
3. Fit: `arms` makes the controls, `fitting` tunes and tests each by `training`, and `folder` keeps the fits.
4. Judge: `judging` gives the verdicts, `result` holds them, and `report` puts them into words.
"""

from qfusion.auditing.auditor import audit
from qfusion.auditing.reference import audit_reference
from qfusion.auditing.result import Audit

__all__ = ["Audit", "audit", "audit_reference"]
