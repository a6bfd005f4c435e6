"""What the first page, the conclusions and the README say of the whole study, made from its records."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from summary_plot import save_summary

from qfusion.report.claims import Finding, judged, ledger
from qfusion.report.style import Text
from qfusion.report.summary import (
    MODEL_DESIGNS,
    SILENT,
    Hybrid,
    PooledAnswer,
    main_tests,
    pool_designs,
    pool_hybrids,
)
from qfusion.report.tables import could_have_seen, estimate, gain, number, planted_sizes, points, table, tally
from qfusion.stats.pooling import PooledGain

PICTURE = Path("book/_static/summary.png")
_README_FINDINGS = re.compile(r"(?s)(<!-- findings: [^\n]*-->\n).*?(<!-- end of findings -->)")
_MEANINGS = {
    "better": "the circuit helps",
    "equivalent": "the circuit adds nothing that matters",
    "inconclusive": "our data cannot say whether the circuit helps or harms",
    "worse": "the circuit does harm",
}


@dataclass(frozen=True)
class Paper:
    """A paper's card, from its claims files, with the findings and hybrids of all its notebooks."""

    authors: str
    title: str
    chapter: str
    claim: str
    caveat: str
    findings: list[Finding]
    hybrids: list[Hybrid]

    @property
    def reproduced(self) -> str:
        """As in "3 of 4 reproduce". Numbers from synthetic data are counted apart."""
        real = [each for each in self.findings if not each.constructed]
        text = f"{tally(real)} reproduce" if judged(real) else "not testable"
        if synthetic := [each for each in judged(self.findings) if each.constructed]:
            text += f" on real data, and {tally(synthetic)} on synthetic data"
        if judged(real) and (untested := len(self.findings) - len(judged(self.findings))):
            text += f"; {untested} more not testable"
        return text

    @property
    def first(self) -> Hybrid:
        """The hybrid that stands for the paper: the first that is listed, on real data if there is one."""
        return (main_tests(self.hybrids) or self.hybrids)[0]

    @property
    def verdicts(self) -> str:
        """The verdicts of its one or two main tests, or a count of those of several."""
        tests = main_tests(self.hybrids)
        if len(tests) == 2 and tests[0].outcome != tests[1].outcome:
            return "; ".join(f"{each.full_setting}: {each.outcome}" for each in tests)
        return count_verdicts(tests) if len(tests) > 1 else self.first.outcome

    @property
    def gains(self) -> str:
        """The gain of its first test, and the range of all if there are more than two."""
        text = f"{gain(self.first.replacement)} on {self.first.setting}"
        sizes = [100 * each.replacement.difference for each in main_tests(self.hybrids)]
        if len(sizes) > 2:
            text += f", and {estimate(min(sizes))} to {estimate(max(sizes))} over all {len(sizes)} tests"
        return text

    @property
    def could_have_seen(self) -> str:
        """What its main tests could have detected."""
        return could_have_seen(*(each.sensitivity for each in main_tests(self.hybrids) or self.hybrids))


def count_verdicts(hybrids: Sequence[Hybrid]) -> Text:
    """As in "3 equivalent, 1 inconclusive, 4 silent on circuits"."""
    counts = Counter(each.outcome for each in hybrids).most_common()
    counts.sort(key=lambda pair: pair[0] == SILENT)
    return Text(", ".join(f"{number} {outcome}" for outcome, number in counts))


def gather_papers(hybrids: Sequence[Hybrid], findings: Sequence[Finding]) -> list[Paper]:
    """Group hybrids and findings by the `reference` of their claims files, in the hybrids' order."""
    papers = []
    for reference in dict.fromkeys(each.reference for each in hybrids):
        own = [each for each in hybrids if each.reference == reference]
        card = next((each.claims for each in own if "title" in each.claims), None)
        if card is None:
            raise ValueError(f"Give a claims file of {reference} a `title`, a `chapter` and a `claim`.")
        notebooks = {each.claims["notebook"] for each in own}
        own_findings = [each for each in findings if each.paper in notebooks]
        words = (card["title"], card["chapter"], card["claim"], card.get("caveat", ""))
        papers.append(Paper(own[0].authors, *words, own_findings, own))
    return papers


def pooled_gain(mean: PooledGain) -> Text:
    """As in "+0.12 points (−0.21 to +0.45)"."""
    return Text(f"{estimate(100 * mean.gain, 2)} points ({_ends(mean.low, mean.high)})")


def _ends(low: float, high: float) -> str:
    return f"{number(100 * low, 2, signed=True)} to {number(100 * high, 2, signed=True)}"


def planted_gains(hybrids: Sequence[Hybrid]) -> Text:
    """A paragraph on what the main tests found, and missed, of the gains that were planted in them."""
    tests = main_tests(hybrids)
    tested = [each.sensitivity for each in tests if each.sensitivity]
    if not tested:
        return Text("**We have not checked that these tests would reveal a gain if there were one.**")
    found = [each.smallest_found for each in tested if each.smallest_found]
    where = "every main test" if len(tested) == len(tests) else f"{len(tested)} of the main tests so far"
    text = (
        f"**Could we have seen a gain?** In {where}, we planted gains by leaking some of the labels on "
        f"purpose. {len(tested) - len(found)} found none, and so are silent on circuits."
    )
    if found:
        text += (
            f" The other {len(found)} found gains of {planted_sizes(found)} points, but "
            f"{sum(each.share == 1 for each in found)} of them only when we leaked every label."
        )
    if missed := [each.largest_missed.gain for each in tested if each.smallest_found and each.largest_missed]:
        text += f" They missed smaller gains, of up to {points(max(missed), signed=False)} points."
    return Text(text)


def _design_line(design: str, tests: Sequence[Hybrid], pooled: PooledAnswer | None) -> str:
    """What the tests of one design show: their pooled gain or, with too few data sets, each one's own."""
    if pooled is None:
        found = "; ".join(f"{gain(each.replacement)} on {each.full_setting}" for each in tests)
        return f"- With {MODEL_DESIGNS[design]}: {found}. Those are too few data sets to pool."
    mean = pooled.replacement
    line = (
        f"- With {MODEL_DESIGNS[design]}: **{pooled_gain(mean)}** over {len(mean.weights)} data sets, so on "
        f"average {_MEANINGS[pooled.verdict]}."
    )
    sensitive = [each for each in tests if each.detects is not None]
    if len(sensitive) < len(tests) and (theirs := pool_hybrids(sensitive, design)):
        line += f" Without the silent tests (see below), it is {pooled_gain(theirs.replacement)}."
    return line


def answer(hybrids: Sequence[Hybrid]) -> str:
    """The study's answer as Markdown. Its direction comes from the verdicts."""
    tests, pooled = main_tests(hybrids), pool_designs(hybrids)
    wins = sum(each.verdict == "better" for each in tests)
    lines = [
        _design_line(design, own, pooled.get(design))
        for design in MODEL_DESIGNS
        if (own := [each for each in tests if each.design == design])
    ]
    return "\n\n".join(
        [
            "We trained each model again with no circuit, and with a *classical replacement*: an ordinary "
            f"layer or formula in the circuit's place. **Of our {len(tests)} main tests on real data, "
            f"{wins or 'none'} found a circuit that beat both.** These are the circuits' gains over their "
            "replacements, in percentage points of accuracy, with 95% intervals.",
            "\n".join(lines),
            planted_gains(hybrids),
        ]
    )


def card(paper: Paper) -> str:
    """A paper's card on the first page, as MyST."""
    lines = [
        f"**[{paper.title}]({paper.chapter}.md)**, {paper.authors}",
        f"*Claim:* {paper.claim}",
        f"*Our gain over the replacement:* {paper.gains}.",
        f"*Published numbers:* **[{paper.reproduced}](published.md)**. {paper.caveat}".strip(),
        f"*Verdict on the circuit:* **{paper.verdicts}**.",
        f"*Could we have seen a gain?* {paper.could_have_seen}",
    ]
    if constructed := [each for each in paper.hybrids if each.constructed]:
        verdicts = "; ".join(f"**{each.verdict}** on the {each.setting}" for each in constructed)
        lines.append(f"*Synthetic data:* {verdicts}.")
    return ":::{card}\n" + "\\\n".join(lines) + "\n:::"


def readme_with_findings(readme: str, hybrids: Sequence[Hybrid], findings: Sequence[Finding]) -> str:
    """The README's text, with today's findings between its two marks."""
    if not _README_FINDINGS.search(readme):
        raise ValueError("README.md lacks the marks `<!-- findings: … -->` and `<!-- end of findings -->`.")
    rows = {
        f"[{paper.title}](book/{paper.chapter}.md) ({paper.authors})": {
            "Claim": paper.claim,
            "Published numbers": f"{paper.reproduced}. {paper.caveat}" if paper.caveat else paper.reproduced,
            "Our gain over the replacement": paper.gains,
            "Verdicts on the circuit": paper.verdicts,
            "Could we have seen a gain?": paper.could_have_seen,
        }
        for paper in gather_papers(hybrids, findings)
    }
    text = f"{answer(hybrids)}\n\n{table(rows, corner='Paper').data}\n\n"
    return _README_FINDINGS.sub(lambda marks: marks[1] + text + marks[2], readme)


def refresh_readme(study: Path, hybrids: Sequence[Hybrid]) -> None:
    """Rewrite the findings in a study's README.md, and redraw its picture."""
    path = study / "README.md"
    text = readme_with_findings(path.read_text(encoding="utf-8"), hybrids, ledger(study))
    path.write_text(text, encoding="utf-8")
    save_summary(study / PICTURE, hybrids)
