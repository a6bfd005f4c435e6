"""A user's hybrid model, or ours on a user's data, through the same controls as the papers."""

from qfusion.auditing.auditor import audit
from qfusion.auditing.reference import audit_reference
from qfusion.auditing.result import Audit

__all__ = ["Audit", "audit", "audit_reference"]
