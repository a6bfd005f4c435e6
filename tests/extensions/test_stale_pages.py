import io

from sphinx.application import Sphinx

CONFIG = """
extensions = ["stale_pages"]
html_theme = "basic"
html_static_path = ["static"]
html_css_files = ["own.css"]
"""


def test_a_page_is_written_again_only_when_an_edit_reaches_it(tmp_path):
    def page_b_after(**edits):
        for name, text in edits.items():
            (tmp_path / files[name]).write_text(text)
        out = tmp_path / "out"
        Sphinx(tmp_path, tmp_path, out, out / "trees", "html", status=None, warning=io.StringIO()).build()
        return (out / "b.html").read_text()

    (tmp_path / "static").mkdir()
    files = {"conf": "conf.py", "index": "index.rst", "a": "a.rst", "b": "b.rst", "css": "static/own.css"}
    index, b = "Home\n====\n\n.. toctree::\n\n   a\n   b\n", "Second\n======\n\nSee :doc:`a`.\n"
    assert "Apples" in page_b_after(conf=CONFIG, index=index, a="Apples\n======\n", b=b, css="p {}")

    (tmp_path / "out/b.html").write_text("left alone")
    assert page_b_after(a="Apples\n======\n\nMore words.\n") == "left alone"
    renamed = page_b_after(a="Grapes\n======\n")
    assert "Grapes" in renamed and "Apples" not in renamed
    assert page_b_after(css="p {color: red}") != renamed
