import base64
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.naive_bayes import GaussianNB

RIVAL = r"[red]<i>$\x$ 50%_&"
LABELS = np.array(["=1+1", "<script>\x1b[2J"])


@pytest.fixture(scope="module")
def result(parallel, moons, quick_audit):
    return quick_audit(parallel, moons[0], LABELS[moons[1]], metric="auc", baselines={RIVAL: GaussianNB()})


def test_users_text_stays_text(result, tmp_path):
    result.save(tmp_path)
    page = BeautifulSoup((tmp_path / "report.html").read_text(encoding="utf-8"), "html.parser")
    assert not page.find_all(["script", "i", "link"])
    assert RIVAL in page.text and r"<script>\x1b[2J" in page.text
    figure = ElementTree.fromstring(base64.b64decode(page.img["src"].partition(",")[2]))
    assert RIVAL in figure.itertext()
    assert RIVAL in str(result) and "&lt;i&gt;" in result._repr_html_()
    escaped = r"{[}red{]}\ensuremath{<}i\ensuremath{>}\$\textbackslash{}x\$ 50\%\_\& "
    assert escaped in (tmp_path / "table.tex").read_text(encoding="utf-8")
    assert set(pd.read_csv(tmp_path / "predictions.csv").label) == {"'=1+1", r"<script>\x1b[2J"}


def test_a_metric_that_is_no_share_is_not_shown_in_points(result):
    assert f"{result.comparisons['no_circuit'].score_b:.3f}" in result.to_latex()
    assert "points" not in str(result)


def test_auc_has_one_column_whatever_the_metric(result):
    by_accuracy = replace(result, settings=replace(result.settings, metric="accuracy"))
    for audit, columns in ((result, 6), (by_accuracy, 7)):
        assert {line.count(" & ") + 1 for line in audit.to_latex().splitlines() if " & " in line} == {columns}
        table = BeautifulSoup(audit._repr_html_(), "html.parser").table
        assert {len(row.find_all(["th", "td"])) for row in table.find_all("tr")} == {columns}
    assert result.to_latex().count("AUC") == 1
