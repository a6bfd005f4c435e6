"""The tables and plots of multiview-native.md."""

from qfusion.report.forest import show_forest
from qfusion.report.results import PaperResults
from qfusion.report.sensitivity import sensitivity
from qfusion.report.style import COLOURS, use_style
from qfusion.report.tables import beside, number, table, verdict_table

use_style()
SETS = {"mfeat": "Multiple Features", "cub": "CUB"}
HYBRIDS = {"attention": "att_cq", "evidence": "tmc_q"}  # by experiment
NAMES = {
    "att_c": "C",
    "att_cq": "C+Q",
    "att_cqp": "C+Qp",
    "att_cr": "C+R",
    "att_cs": "C+S",
    "tmc": "TMC",
    "tmc_q": "TMC+Q",
    "tmc_qp": "TMC+Qp",
    "tmc_r": "TMC+R",
    "tcvc": "TCVC",
}
CONDITIONS = {
    "clean": "clean",
    "missing": "one missing",
    "noisy": "one noisy",
    "half_missing": "half missing",
}
IN_TABLE_FIVE = ("clean", "missing", "noisy")

results = PaperResults("multiview_native")
findings = results.findings()
# By experiment, data set, model, condition and score.
found = {
    (*claim["where"].values(), claim["score"]): findings[claim["id"]]
    for claim in results.claims["claims"]
    if "follow_up" not in claim
}
fifth = [finding for finding in found.values() if finding.source == "Table 5"]
sixth = [finding for finding in found.values() if finding.source == "Table 6"]


def setting(experiment, dataset, condition="clean"):
    return results.where(experiment=experiment, dataset=dataset, condition=condition)


sensitivities = [
    sensitivity(setting(experiment, dataset), hybrid)
    for experiment, hybrid in HYBRIDS.items()
    for dataset in SETS
]
deciding = {
    (experiment, dataset, condition): setting(experiment, dataset, condition).deciding(hybrid)
    for experiment, hybrid in HYBRIDS.items()
    for dataset in SETS
    for condition in CONDITIONS
}


def on_both_sets(experiment):
    """The two verdicts with clean views, in words."""
    return " and ".join(f"{deciding[experiment, each, 'clean'].verdict} on {SETS[each]}" for each in SETS)


def cell(experiment, dataset, model, condition, score):
    """The published number above ours, or ours alone where the paper has none."""
    if finding := found.get((experiment, dataset, model, condition, score)):
        return beside(finding)
    return f"**{number(setting(experiment, dataset, condition).arm(model).scores()[score].mean())}**"


def table_five(dataset):
    rows = {}
    for model in ("tmc", "att_c", "att_cq", "att_cqp", "att_cr", "att_cs"):
        rows[NAMES[model]] = {
            CONDITIONS[each].capitalize(): cell("attention", dataset, model, each, "brier")
            for each in IN_TABLE_FIVE
        }
    return table(rows, corner=SETS[dataset])


def table_six(dataset, conditions):
    rows = {}
    for condition in conditions:
        for model in ("tmc", "tmc_q", "tcvc"):
            rows[f"{NAMES[model]}, {CONDITIONS[condition]}"] = {
                "Brier": cell("evidence", dataset, model, condition, "brier"),
                "Accuracy": cell("evidence", dataset, model, condition, "accuracy"),
            }
    return table(rows, corner=SETS[dataset])


def verdicts(experiment):
    rows = {
        f"{title}, {CONDITIONS[condition]}": deciding[experiment, dataset, condition]
        for dataset, title in SETS.items()
        for condition in CONDITIONS
    }
    return verdict_table(rows, experiment.capitalize())


def show_controls():
    comparisons, colours = {}, {}
    for experiment, hybrid in HYBRIDS.items():
        for dataset, short in (("mfeat", "MF"), ("cub", "CUB")):
            for model, result in setting(experiment, dataset).every_control(hybrid).items():
                name = f"{short}: {NAMES[hybrid]} v. {NAMES[model]}"
                comparisons[name] = result
                colours[name] = COLOURS[
                    "twin" if model in results.controls(hybrid, "deciding") else "control"
                ]
    show_forest(comparisons, colours)


def share_at_the_epoch_limit():
    """Of the fits of attention with the circuit, on both data sets, those that ran for all 240 epochs."""
    arms = [setting("attention", dataset).arm("att_cq") for dataset in SETS]
    fits = [each for arm in arms for folds in arm.evaluations.values() for each in folds]
    return sum(each.details["epochs_run"] == 240 for each in fits) / len(fits)


def held_table():
    rows = {}
    for experiment, hybrid in HYBRIDS.items():
        for dataset, name in SETS.items():
            rows[f"{name}, {NAMES[hybrid]}"] = {
                title: number(setting(experiment, dataset, condition).arm(hybrid).scores().brier.mean(), 4)
                for title, condition in (("As trained", "clean"), ("Held", "held_at_mean"))
            }
    return table(rows, corner="Hybrid")
