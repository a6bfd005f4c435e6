"""Reads what users bring: data to audit, and results to compare or check.

Every table goes through `tables`, which finds its header (`headers`) and leaves its cells as text. `cells`
then reads a column as numbers or as names. Whatever could be read two ways raises a ValueError that names
the row and the option that settles it.

Data to audit
    `files.read_sample` is the way in. A table (`features`, `columns`), a folder of images (`images`,
    `layouts`) or an npz file (`npz`) becomes a `samples.Sample`, as the arrays given to `qfusion.audit` do.
Leaks
    `leaks.close_leaks` then searches any sample. `copies` marks exact and near copies. `groupings` lists the
    ways in which cases could be related, such as by a part of an identifier (`ids`), and `holdout` measures
    what a quick classifier loses when each is kept whole. Only a loss changes the sample or stops the audit.
Results
    For `qfusion compare`, `long_table` stacks any layout into one, and `predictions` or `scores` pairs the
    rows of two models. For `qfusion check table`, `published` reads a paper's table, from LaTeX by `typeset`.
A user's scans
    `own_scans` loads them for the notebook on adaptive fusion.
"""
