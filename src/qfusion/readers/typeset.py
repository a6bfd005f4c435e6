"""Tables that were set for the eye, in LaTeX or by scikit-learn, rewritten with tabs between their cells."""

import re

from pylatexenc.latex2text import LatexNodes2Text

_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"  # braces, up to three deep
_OPTION = r"(?:\[[^\]]*\]|\([a-z]*\))*"
_TABULAR = rf"(?s)\\begin\{{(?:tabular[x*]\}}{_GROUP}|tabular\}}){_OPTION}{_GROUP}(.*?)\\end\{{tabular"
# Commands with arguments that only set the layout, which would otherwise be taken for text.
_LAYOUT = (
    rf"\\multirow{_OPTION}{_GROUP}(?:\*|{_GROUP})|\\(?:top|mid|bottom)rule{_OPTION}|\\addlinespace{_OPTION}"
    rf"|\\(?:cmidrule|cline|(?:row|cell|text)?color|phantom){_OPTION}{_GROUP}"
)
_SPAN = rf"\\multicolumn\{{(\d\d?)\}}{_GROUP}({_GROUP})"
_REPORT_HEADER = r"precision +recall +f1-score +support"
_REPORT_ROW = r"(?m)^ *(\S.*?)(?<! avg)(?<! ) +([\d.]+) +([\d.]+) +([\d.]+) +(\d+)\s*$"


def with_tabs(text: str) -> str:
    """A LaTeX tabular, its rows alone, or a `classification_report`. Any other text is left as it is."""
    if re.search(_REPORT_HEADER, text):
        rows = [["class", "precision", "recall", "f1", "positives", "accuracy", "cases"]]
        rows += [[*cells, "", ""] for cells in re.findall(_REPORT_ROW, text)]
        rows += [["all", *[""] * 4, *cells] for cells in re.findall(r"accuracy +([\d.]+) +(\d+)\s*\n", text)]
    elif "&" in text and "\\\\" in text:
        text = re.sub(r"(?<!\\)%.*", "", text)
        body, *others = re.findall(_TABULAR, text) or [text]
        if others:
            raise ValueError(f"The file has {len(others) + 1} tabulars. Give one at a time.")
        body = re.sub(_SPAN, lambda span: span[2] + "&" * (int(span[1]) - 1), re.sub(_LAYOUT, "", body))
        rows = [list(map(_plain, re.split(r"(?<!\\)&", row))) for row in re.split(rf"\\\\{_OPTION}", body)]
    else:
        return text
    return "\n".join(map("\t".join, rows))


def _plain(cell: str) -> str:
    # A space before each command keeps the mark in 91.3\tnote{2} from becoming a digit.
    text = LatexNodes2Text().latex_to_text(re.sub(r"(?=\\[A-Za-z]{2})", " ", cell))
    return " ".join(re.sub(r"[_^](?=\s*[±*†‡(])", "", text).split())
