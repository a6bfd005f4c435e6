"""What the first page, the conclusions and the README say of the whole study, made from its records."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from qfusion.report.claims import Finding, judged, ledger
from qfusion.report.style import Text
from qfusion.report.summary import Hybrid, PooledAnswer, count_verdicts, main_tests, pool_hybrids
from qfusion.report.summary_plot import save_summary
from qfusion.report.tables import could_have_seen, estimate, gain, number, percent, table, tally
from qfusion.stats.pooling import PooledGain

PICTURE = Path("book/_static/summary.png")
_README_FINDINGS = re.compile(r"(?s)(<!-- findings: [^\n]*-->\n).*?(<!-- end of findings -->)")
_MEANINGS = {
    "better": "On average, the circuit helps.",
    "equivalent": "In these models, the circuit adds nothing that we could measure.",
    "inconclusive": "Our data cannot say whether the circuit helps.",
    "worse": "On average, the circuit does harm.",
}


@dataclass(frozen=True)
class Paper:
    """A paper's card, from its claims files, with the findings and hybrids of all its notebooks."""

    authors: str
    title: str
    chapter: str
    claim: str
    findings: list[Finding]
    hybrids: list[Hybrid]

    @property
    def reproduced(self) -> str:
        """As in "3 of 4 reproduce"."""
        return f"{tally(self.findings)} reproduce" if judged(self.findings) else "not testable"

    @property
    def first(self) -> Hybrid:
        """The hybrid that stands for the paper: the first in the plan, on real data if there is one."""
        return (main_tests(self.hybrids) or self.hybrids)[0]

    @property
    def verdicts(self) -> str:
        """The verdicts of its one or two main tests, or a count of those of several."""
        tests = main_tests(self.hybrids)
        if len(tests) == 2 and tests[0].verdict != tests[1].verdict:
            return "; ".join(f"{each.verdict} on {each.full_setting}" for each in tests)
        return count_verdicts(tests) if len(tests) > 1 else self.first.verdict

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


def gather_papers(hybrids: Sequence[Hybrid], findings: Sequence[Finding]) -> list[Paper]:
    """Group hybrids and findings by the `reference` of their claims files, in the plan's order."""
    papers = []
    for reference in dict.fromkeys(each.reference for each in hybrids):
        own = [each for each in hybrids if each.reference == reference]
        card = next((each.claims for each in own if "title" in each.claims), None)
        if card is None:
            raise ValueError(f"Give a claims file of {reference} a `title`, a `chapter` and a `claim`.")
        notebooks = {each.claims["notebook"] for each in own}
        own_findings = [each for each in findings if each.paper in notebooks]
        papers.append(Paper(own[0].authors, card["title"], card["chapter"], card["claim"], own_findings, own))
    return papers


def pooled_gain(mean: PooledGain) -> Text:
    """As in "+0.12 points (−0.21 to +0.45)"."""
    return Text(f"{estimate(100 * mean.gain, 2)} points ({_ends(mean.low, mean.high)})")


def prediction_range(mean: PooledGain) -> Text:
    """For the true gain on a new data set, as in "−0.31 to +0.55 points"."""
    return Text(f"{_ends(mean.new_low, mean.new_high)} points")


def _ends(low: float, high: float) -> str:
    return f"{number(100 * low, 2, signed=True)} to {number(100 * high, 2, signed=True)}"


def heaviest_paper(hybrids: Sequence[Hybrid], pooled: PooledAnswer) -> Text:
    """A sentence on whose data sets weigh most in the pooled gain, and on what it is without them."""
    tests = main_tests(hybrids)
    data_sets: dict[str, set[Hashable]] = defaultdict(set)
    for each in tests:
        data_sets[each.authors].add(each.data_set)
    weights = {name: sum(pooled.replacement.weights[key] for key in own) for name, own in data_sets.items()}
    authors = max(weights, key=lambda name: weights[name])
    text = f"The data sets of {authors} carry {percent(weights[authors], 0)} of the weight in our mean"
    if others := pool_hybrids([each for each in tests if each.data_set not in data_sets[authors]]):
        text += f", and without them the mean is {pooled_gain(others.replacement)}"
    return Text(f"{text}.")


def planted_gains(hybrids: Sequence[Hybrid]) -> Text:
    """A paragraph on how many main tests found a planted gain, and on the pooled gain of those alone."""
    tests = main_tests(hybrids)
    tested = [each for each in tests if each.sensitivity]
    if not tested:
        return Text("**We have not checked that these tests would reveal a gain if there were one.**")
    hearing = [each for each in tested if each.detects is not None]
    where = "every main test" if len(tested) == len(tests) else f"{len(tested)} of the main tests so far"
    text = (
        f"**Could we have seen a gain?** We planted gains on purpose in {where}, and {len(hearing)} found "
        f"one. The other {len(tested) - len(hearing)} are silent on circuits."
    )
    if pooled := pool_hybrids(hearing):
        mean = pooled_gain(pooled.replacement)
        text += f" Over those {len(hearing)} alone, the real circuits gain {mean}."
    return Text(text)


def answer(hybrids: Sequence[Hybrid], pooled: PooledAnswer | None) -> str:
    """The study's answer as Markdown. Its direction comes from the verdicts."""
    tests = main_tests(hybrids)
    wins = sum(each.verdict == "better" for each in tests)
    count = (
        f"Of our {len(tests)} main tests, {wins or 'none'} found a model with a circuit that beat both "
        "its classical replacement and the same model with no circuit."
    )
    if pooled is None:
        return count
    mean = pooled.replacement
    return (
        f"**{_MEANINGS[pooled.verdict]}** We trained each model again with a *classical replacement*: an "
        f"ordinary layer or formula in the circuit's place. Across {len(mean.weights)} real data sets, the "
        f"circuit's mean gain over that replacement is **{estimate(100 * mean.gain, 2)} percentage points of "
        f"accuracy** (95% interval {_ends(mean.low, mean.high)}). {count}\n\n"
        f"On a new data set like ours, we would expect a true gain of {prediction_range(mean)}. "
        f"{heaviest_paper(hybrids, pooled)}\n\n{planted_gains(hybrids)}"
    )


def card(paper: Paper) -> str:
    """A paper's card on the first page, as MyST."""
    lines = [
        f"**[{paper.title}]({paper.chapter}.md)**, {paper.authors}",
        f"*Claim:* {paper.claim}",
        f"*Our gain over the replacement:* {paper.gains}.",
        f"*Published numbers:* **[{paper.reproduced}](published.md)**.",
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
            "Published numbers": paper.reproduced,
            "Our gain over the replacement": paper.gains,
            "Verdicts on the circuit": paper.verdicts,
            "Could we have seen a gain?": paper.could_have_seen,
        }
        for paper in gather_papers(hybrids, findings)
    }
    text = f"{answer(hybrids, pool_hybrids(hybrids))}\n\n{table(rows, corner='Paper').data}\n\n"
    return _README_FINDINGS.sub(lambda marks: marks[1] + text + marks[2], readme)


def refresh_readme(study: Path, hybrids: Sequence[Hybrid]) -> None:
    """Rewrite the findings in a study's README.md, and redraw its picture."""
    path = study / "README.md"
    text = readme_with_findings(path.read_text(encoding="utf-8"), hybrids, ledger(study))
    path.write_text(text, encoding="utf-8")
    save_summary(study / PICTURE, hybrids)
