"""From records and published claims to verdicts, tables and plots. Start with `results.PaperResults`."""
