"""From records and published claims to verdicts, tables and figures."""
