"""The tutorial's cells, in a folder where the reader has also tried other settings."""

from dataclasses import replace
from pathlib import Path

import jupytext

from qfusion.runs import load_records
from qfusion.runs.record import record_path

ROOT = Path(__file__).parents[2]


def test_other_trials_in_the_folder_change_neither_the_table_nor_the_comparison(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    cells = [cell.source for cell in jupytext.read("book/tutorial.md").cells if cell.cell_type == "code"]
    records = load_records("multiview_benchmarks")

    def add(source, **changes):
        """Put two seeds of the book's records of one data set in the folder, under other parameters."""
        wanted = {"dataset": source, "experiment": "matched", "model": "all"}
        for record in [each for each in records if wanted.items() <= each.parameters.items()][:2]:
            run = record.parameters | {"model": "mlp+concat_cq"} | changes
            replace(record, parameters=run, path=record_path(tmp_path, record.notebook, run)).write()

    def read():
        names = {"folder": tmp_path}
        exec("\n".join(cells[1:3]), names)
        return names["results"].groupby("model")["accuracy"].mean().to_dict(), names["result"]

    add("wdbc")
    alone = read()
    assert (alone[1].seeds, alone[1].cases) == (2, 569)
    add("wine")
    add("wine", dataset="wdbc", epochs=5)
    add("wine", dataset="wdbc", model="all")
    assert read() == alone
