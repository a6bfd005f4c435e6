"""The tables and plots of multiview-tables.md."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from qfusion.report.forest import show_forest
from qfusion.report.results import PaperResults
from qfusion.report.sensitivity import sensitivity
from qfusion.report.style import COLOURS, use_style
from qfusion.report.tables import beside, estimate, interval, number, percent, table, verdict_table

use_style()
SETS = {"wine": "Wine", "wdbc": "WDBC", "digits_900": "Digits (900)"}
PUBLISHED = {"mlp": "MLP", "concat_cq": "Concat-CQ", "att_cq": "Att-CQ", "att_c": "Att-C", "q_mask": "Q-mask"}
NETWORKS = {
    "concat_c": "Concat-C",
    "att_no_entanglers": "no CNOTs",
    "att_frozen": "frozen angles",
    "att_sine_cosine": "sine and cosine",
}
BASELINES = {"logistic": "logistic", "svm": "RBF SVM", "boosting": "boosting"}
NAMES = PUBLISHED | NETWORKS | BASELINES
STAGE_SETS = {
    "wine": "Wine",
    "wdbc": "WDBC",
    "covertype_sample": "Covertype (5,000)",
    "fashion_3000": "Fashion (3,000)",
    "steel": "Steel",
}
ROUTES = ("early", "latent", "attention", "late")
STAGE_NAMES = {"classical": "classical", "classical_pca": "classical on PCA", "quantum": "circuit alone"}
STAGE_NAMES |= {route: route for route in ROUTES} | BASELINES

results = PaperResults("multiview_benchmarks")
matched = {dataset: results.where(experiment="matched", dataset=dataset) for dataset in SETS}  # Table 4
stages = {dataset: results.where(experiment="stages", dataset=dataset) for dataset in STAGE_SETS}  # Table 7

# The published numbers of each table, and the verdicts of its hybrids, by data set and model.
findings = results.findings()
claims = {
    (claim["source"], claim["where"]["dataset"], claim["where"]["model"]): claim
    for claim in results.claims["claims"]
    if "follow_up" not in claim
}
fourth = {key[1:]: findings[claim["id"]] for key, claim in claims.items() if key[0] == "Table 4"}
seventh = {key[1:]: findings[claim["id"]] for key, claim in claims.items() if key[0] == "Table 7"}
matched_verdicts = {
    (dataset, hybrid): matched[dataset].deciding(hybrid)
    for hybrid in ("att_cq", "concat_cq", "att_cq_plain", "concat_cq_plain")
    for dataset in SETS
}
stage_verdicts = {
    (dataset, route): stages[dataset].deciding(route) for dataset in STAGE_SETS for route in ROUTES
}
sensitivities = {key: sensitivity(matched[key[0]], key[1]) for key in matched_verdicts}
sensitivities |= {key: sensitivity(stages[key[0]], key[1]) for key in stage_verdicts}


def pooled_f1(dataset, model):
    return matched[dataset].arm(model).pooled_scores().macro_f1.mean()


def table_four():
    def cell(dataset, model):
        if (dataset, model) in fourth:
            return beside(fourth[dataset, model])
        return f"**{number(pooled_f1(dataset, model))}**"

    rows = {name: {title: cell(each, model) for each, title in SETS.items()} for model, name in NAMES.items()}
    return table(rows, corner="Table 4")


def sd_over_folds(dataset, model):
    seeds = matched[dataset].arm(model).evaluations.values()
    return np.std([fold.scores["macro_f1"] for folds in seeds for fold in folds], ddof=1)


def show_table_four():
    figure, axes = plt.subplots(1, 3, figsize=(6.8, 3.1), sharey=True)
    rows = np.arange(len(PUBLISHED))
    for axis, (dataset, title) in zip(axes, SETS.items(), strict=True):
        axis.errorbar(
            [fourth[dataset, model].published for model in PUBLISHED],
            rows - 0.15,
            xerr=[claims["Table 4", dataset, model]["sd"] for model in PUBLISHED],
            fmt="s",
            color=COLOURS["baseline"],
            label="published",
        )
        axis.errorbar(
            [fourth[dataset, model].ours for model in PUBLISHED],
            rows + 0.15,
            xerr=[sd_over_folds(dataset, model) for model in PUBLISHED],
            fmt="o",
            color=COLOURS["hybrid"],
            label="ours",
        )
        axis.set(title=title, xlabel="macro-F1")
        axis.locator_params(axis="x", nbins=3)
    axes[0].set_yticks(rows, PUBLISHED.values())
    axes[0].invert_yaxis()
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    plt.show()


def table_seven():
    def cell(dataset, model):
        if (dataset, model) in seventh:
            return beside(seventh[dataset, model])
        return f"**{number(stages[dataset].arm(model).scores().macro_f1.mean())}**"

    rows = {
        name: {title: cell(dataset, model) for dataset, title in STAGE_SETS.items()}
        for model, name in STAGE_NAMES.items()
    }
    return table(rows, corner="Table 7")


def by_batch_size(dataset, model):
    """Mean macro-F1 for each batch size, smallest first, over the seeds that all three have."""
    later = results.follow_up("batch_size").where(experiment="stages", dataset=dataset)
    sizes = {run.parameters["batch_size"] for run in later.runs_in_setting}
    scores = {size: later.arm(model, batch_size=size).scores().macro_f1 for size in sizes}
    ours = stages[dataset].arm(model)
    scores[ours.records[0].parameters["batch_size"]] = ours.scores().macro_f1
    return pd.DataFrame(scores).dropna().mean().sort_index()


swept = {key: by_batch_size(*key) for key in seventh}


def batch_size_table():
    def cell(dataset, model):
        small, ours, large = map(number, swept[dataset, model])
        return f"{small}<br>**{ours}**<br>{large}<br>({number(seventh[dataset, model].published)})"

    rows = {
        name: {title: cell(dataset, model) for dataset, title in STAGE_SETS.items()}
        for model, name in STAGE_NAMES.items()
        if ("wine", model) in swept
    }
    return table(rows, corner="By batch size")


def route_changes(side):
    """Each route's macro-F1 minus the classical network's, in points. `side` is "published" or "ours"."""
    scores = {key: getattr(finding, side) for key, finding in seventh.items()}
    changes = [[scores[each, route] - scores[each, "classical"] for route in ROUTES] for each in STAGE_SETS]
    return 100 * np.array(changes)


def show_route_changes():
    _, axes = plt.subplots(1, 2, figsize=(6.8, 3.1), sharey=True)
    for axis, side in zip(axes, ("published", "ours"), strict=True):
        change = route_changes(side)
        axis.imshow(change, cmap="RdBu", vmin=-5, vmax=5, aspect="auto")
        for (row, column), value in np.ndenumerate(change):
            colour = "white" if abs(value) > 3 else "black"
            axis.text(column, row, estimate(value), ha="center", va="center", color=colour)
        axis.set_xticks(range(len(ROUTES)), ROUTES, rotation=30)
        axis.set_yticks(range(len(STAGE_SETS)), STAGE_SETS.values())
        axis.set_title(side)
    plt.show()


def matched_table(attention, concatenation, corner):
    rows = {
        f"{title}, {name}": matched_verdicts[dataset, hybrid]
        for hybrid, name in ((attention, "Att-CQ"), (concatenation, "Concat-CQ"))
        for dataset, title in SETS.items()
    }
    return verdict_table(rows, corner)


def show_controls():
    comparisons, colours = {}, {}
    for dataset, title in SETS.items():
        for model, result in matched[dataset].every_control("att_cq").items():
            name = f"{title.split()[0]}: {NAMES[model]}"
            comparisons[name] = result
            if model in results.controls("att_cq", "deciding"):
                colours[name] = COLOURS["twin"]
            else:
                colours[name] = COLOURS["baseline" if model in BASELINES else "control"]
    show_forest(comparisons, colours)


def changed_when_held(dataset, hybrid):
    return matched[dataset].arm(hybrid).scores().changed_when_held.mean()


def held_table():
    rows = {
        NAMES[hybrid]: {title: percent(changed_when_held(each, hybrid), 2) for each, title in SETS.items()}
        for hybrid in ("att_cq", "concat_cq")
    }
    return table(rows, corner="Changed")


def gain_cell(result):
    return f"{estimate(100 * result.difference)}, {result.verdict}<br>({interval(result)})"


def classical_table():
    models = (*ROUTES, "classical_pca")
    gains = {
        each: {model: stages[each].compare(model, "classical") for model in models} for each in STAGE_SETS
    }
    assert all(result.verdict != "better" for row in gains.values() for result in row.values())
    compressed = [gains["covertype_sample"][model].difference for model in models[1:]]
    assert np.ptp(compressed) < 0.002, "The page says that on Covertype these lose what compression loses."
    rows = {
        STAGE_SETS[dataset]: {STAGE_NAMES[model]: gain_cell(result) for model, result in row.items()}
        for dataset, row in gains.items()
    }
    return table(rows, corner="Gain (points)")


def plain_classifiers_table():
    rows = {}
    for dataset, title in STAGE_SETS.items():
        for route in ("attention", "early"):
            family = stages[dataset].explaining(route)
            rows[f"{title}, {route}"] = {
                STAGE_NAMES[model]: gain_cell(result)
                for model, result in family.items()
                if model != "classical"
            }
    return table(rows, corner="Gain (points)")
