from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_notebook, new_output

from qfusion.runs.publish import publish


def test_only_what_a_reader_needs_is_published(tmp_path):
    outputs = [
        new_output("stream", name="stdout", text="Read /srv/study/a.csv, not /srv/study2\n\repoch 1"),
        new_output("stream", name="stderr", text="warning"),
        new_output("stream", name="stdout", text="\repoch 2\n100%|███| 2/2 [00:01<00:00]\n"),
        new_output("display_data", {"application/vnd.jupyter.widget-view+json": {}, "text/plain": "0%"}),
        new_output("display_data", {"image/png": "AA+/srv/study/AA", "text/plain": "/srv/study"}),
    ]
    cell = new_code_cell(outputs=outputs, metadata={"papermill": {"duration": 1}, "tags": ["hide-input"]})
    kernel = {
        "kernelspec": {"name": "python3", "display_name": "Python"},
        "language_info": {"name": "python"},
    }
    nbformat.write(new_notebook(cells=[cell], metadata=kernel | {"papermill": {}}), tmp_path / "run.ipynb")

    publish(tmp_path / "run.ipynb", tmp_path / "page.ipynb", private=[Path("/srv/study")])

    page = nbformat.read(tmp_path / "page.ipynb", as_version=4)
    text, figure = page.cells[0].outputs
    assert text.text == "Read …/a.csv, not /srv/study2\nepoch 2\n"
    assert figure.data == {"image/png": "AA+/srv/study/AA", "text/plain": "…"}
    assert (page.metadata, page.cells[0].metadata) == (kernel, {"tags": ["hide-input"]})


def test_a_cells_caption_becomes_its_figures_caption_and_alt_text(tmp_path):
    kernel = {
        "kernelspec": {"name": "python3", "display_name": "Python"},
        "language_info": {"name": "python"},
    }
    notebook = new_notebook(cells=[new_code_cell(metadata={"caption": "A circuit."})], metadata=kernel)
    nbformat.write(notebook, tmp_path / "run.ipynb")
    publish(tmp_path / "run.ipynb", tmp_path / "page.ipynb")
    assert nbformat.read(tmp_path / "page.ipynb", as_version=4).cells[0].metadata == {
        "mystnb": {"figure": {"caption": "A circuit."}, "image": {"alt": "A circuit."}}
    }
