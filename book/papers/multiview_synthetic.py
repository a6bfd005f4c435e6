"""The tables and plots of multiview-synthetic.md."""

from itertools import product

import matplotlib.pyplot as plt
import pandas as pd

from qfusion.papers.multiview_fusion.synthetic import NOISE
from qfusion.report.forest import show_forest
from qfusion.report.results import PaperResults
from qfusion.report.style import COLOURS, use_style
from qfusion.report.tables import beside, number, table, verdict_table

use_style()
NAMES = {
    "c": "C",
    "q": "Q",
    "c_q": "C+Q",
    "union": "Union",
    "rbf": "RBF",
    "rbf_unscaled": "RBF, unscaled",
    "q_ind": "Q-ind",
    "c_q_ind": "C+Q-ind",
    "c_t": "C+T",
    "c_rp": "C+RP",
    "c_rf": "C+RF",
    "c_qp": "C+Qp",
    "c_q_products": "C+Q, interaction",
    "c_replacement": "C+replacement",
    "c_replacement_products": "C+replacement, interaction",
    "trig": "Trig., all inputs",
    "bayes": "Bayes limit",
}
LINES = {
    "c": {"color": COLOURS["baseline"], "marker": "s"},
    "q": {"color": COLOURS["control"], "marker": "^"},
    "c_q": {"color": COLOURS["hybrid"], "marker": "o", "markersize": 8},
    "union": {"color": COLOURS["twin"], "marker": "x", "linestyle": "--"},
    "rbf": {"color": "#CC79A7", "marker": "d"},
}
ANGLES, SHARES, KAPPAS, SIZES = (3, 4, 5), (0, 0.25, 0.5, 0.75, 1), (0, 0.5, 1), (128, 256)
# The published number of the interaction head for each number of fitting points.
MORE_POINTS = {600: "interaction-c-q-products", 1200: "interaction-n1200", 2400: "interaction-n2400"}

results = PaperResults("multiview_synthetic")
stated = {claim["id"]: claim for claim in results.claims["claims"]}
found = results.findings()
in_table = {n: [f for f in found.values() if f.source.endswith(f"Table {n}")] for n in (1, 2, 3)}


def experiment(name, condition):
    """The results on one target. The plan gives each experiment its own metric and controls."""
    rules = {key: results.plan[key].get(name) for key in ("metric", "deciding", "explaining")}
    return results.judged_by(**rules).where(condition=condition)


def pairs(d=4, w=0.5, kappa=1, n=256):
    """Table 1's experiment."""
    return experiment("pairs", f"d={d} w={w} kappa={kappa} n={n}")


def same_input(target):
    """Table 2's experiment."""
    return experiment("same_input", target)


def blocks(target, points=600):
    """Table 3's experiment."""
    return experiment("blocks", f"{target} n={points}")


def fixed(target):
    """Table 2's experiment on one training set and one test set, which all seeds share."""
    return experiment("fixed", f"fixed {target}")


def mean_loss(model, target):
    return target.arm(model).scores()[target.plan["metric"]].mean()


def block_verdicts():
    """On the interaction target, the hybrid and its replacement both have the interaction head."""
    interaction = blocks("interaction").judged_by(deciding=["c_replacement_products", "c"])
    return {
        "additive": blocks("additive").deciding("c_q"),
        "interaction": interaction.deciding("c_q_products"),
        "Fourier": blocks("fourier").deciding("c_q"),
    }


def published_and_ours(claim):
    return beside(found[claim.replace("_", "-")])


def table_one():
    rows = {
        f"{target}, {d}": {NAMES[model]: published_and_ours(f"{target}-d{d}-{model}") for model in LINES}
        for target, d in product(("polynomial", "angular", "mixed"), ANGLES)
    }
    return table(rows, corner="Target, *d*")


def unscaled_rbf(finding):
    """Our other reading of the RBF baseline, in the setting of one of its published numbers."""
    return mean_loss("rbf_unscaled", experiment("pairs", stated[finding.id]["where"]["condition"]))


def show_sweeps():
    sweeps = {
        "w": (SHARES, SHARES[::2], "angular share $w$"),
        "kappa": (KAPPAS, KAPPAS, "entanglement $\\kappa$"),
        "n": (SIZES, SIZES, "training points"),
    }
    figure, axes = plt.subplots(1, 3, figsize=(6.8, 3.3), sharey=True, width_ratios=(4, 3, 2.4))
    for axis, (setting, (values, ticks, label)) in zip(axes, sweeps.items(), strict=True):
        for model, line in LINES.items():
            means = [mean_loss(model, pairs(**{setting: value})) for value in values]
            axis.plot(values, means, label=NAMES[model], **line)
        axis.axhline(NOISE, color="black", linestyle=":", linewidth=1, label="noise")
        axis.set(xlabel=label, xticks=ticks, ylim=(0, 1.07), xmargin=0.12)
    axes[0].set_ylabel("RMSE")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6, columnspacing=1)
    plt.show()


def mixed_targets():
    """Every setting of Table 1's experiment whose target needs both views."""
    return [pairs(*setting) for setting in product(ANGLES, SHARES[1:-1], KAPPAS, SIZES)]


def every_setting_table():
    rows = {}
    for setting in product(ANGLES, SHARES, KAPPAS, SIZES):
        rows[",&nbsp;".join(map(str, setting))] = {
            NAMES[model]: number(mean_loss(model, pairs(*setting))) for model in (*LINES, "rbf_unscaled")
        }
    return table(rows, corner="*d*, *w*, *κ*, points")


def table_two():
    def cell(model, target):
        for name, claim in stated.items():
            if claim["where"] == {"model": model, "condition": target}:
                return published_and_ours(name)
        return f"**{number(mean_loss(model, same_input(target)))}**"

    targets = {f"*w* = {w}": f"w={w}" for w in (0, 0.5, 1)} | {"Coin flips": "coin flips"}
    models = ("c", "q", "c_q", "q_ind", "c_q_ind", "c_t", "c_rp", "c_rf", "bayes")
    rows = {
        NAMES[model]: {title: cell(model, target) for title, target in targets.items()} for model in models
    }
    return table(rows, corner="Model")


def show_changing_target():
    lines = {model: LINES[model] for model in ("c", "q", "c_q")}
    lines |= {"c_rp": LINES["union"], "bayes": {"color": "black", "linestyle": ":"}}
    figure, axis = plt.subplots()
    for model, line in lines.items():
        means = [mean_loss(model, same_input(f"w={w}")) for w in SHARES]
        axis.plot(SHARES, means, label=NAMES[model], **line)
    axis.set(xlabel="the readout's share $w$", ylabel="Brier loss", xticks=SHARES)
    figure.legend(loc="outside upper center", ncols=5, columnspacing=1)
    plt.show()


def validation_table():
    choices = {
        "picks-fusion": "C+Q on a mixed target",
        "picks-single-view": "the right single view on a pure target",
        "rejects-q-ind": "C on a mixed target, when offered Q-ind",
    }
    rows = {}
    for name, title in choices.items():
        made, finding = results.arm(**stated[name]["where"]).scores(), found[name]
        rows[title] = {
            "Paper": stated[name]["count"],
            "Ours": f"{made.share @ made.choices:.0f}/{made.choices.sum():.0f}",
            "Interval for the paper's share": f"{finding.low:.2f} to {min(finding.high, 1):.2f}",
            "Verdict": finding.verdict,
        }
    return table(rows, corner="Validation picks")


def table_three():
    targets = ("additive", "interaction", "fourier")
    rows = {
        NAMES[model]: {target.capitalize(): published_and_ours(f"{target}-{model}") for target in targets}
        for model in ("c", "q", "c_q", "c_q_products", "c_replacement", "trig", "bayes")
    }
    return table(rows, corner="Model")


def more_points_table():
    published = {f"{points:,} points": published_and_ours(claim) for points, claim in MORE_POINTS.items()}
    rows = {NAMES["c_q_products"]: published}
    for model in ("c_q", "c_replacement_products", "bayes"):
        rows[NAMES[model]] = {
            f"{points:,} points": f"**{number(mean_loss(model, blocks('interaction', points)))}**"
            for points in MORE_POINTS
        }
    return table(rows, corner="Model")


def verdicts():
    rows = {f"Table 1, mixed, *d*&nbsp;=&nbsp;{d}": pairs(d).deciding("c_q") for d in ANGLES}
    rows |= {f"Table 2, *w* = {w}": same_input(f"w={w}").deciding("c_q") for w in SHARES}
    rows |= {f"Table 3, {target}": pair for target, pair in block_verdicts().items()}
    return verdict_table(rows, "Target")


def show_controls():
    mixed = same_input("w=0.5")
    comparisons = mixed.every_control("c_q")
    assert all(each.verdict == "better" for each in comparisons.values()), "The page says so."
    colours = {NAMES[model]: COLOURS["control"] for model in comparisons}
    colours |= {NAMES[model]: COLOURS["twin"] for model in mixed.plan["deciding"]}
    show_forest({NAMES[model]: each for model, each in comparisons.items()}, colours)


def on_few_cases(target):
    """The fixed test set's first cases, judged as BreastMNIST is."""
    small = results.plan["constants"]["small_test"]
    rules = {"metric": small["metric"], "margin": small["margin"]}
    return fixed(target).judged_by(**rules).deciding("c_q", keep=slice(small["cases"]))


def penalties_chosen():
    """The inverse penalty and the test log loss of every logistic regression of Tables 2 and 3."""
    fits = [each for run in results.runs for each in run.record.evaluations]
    return pd.DataFrame([each.details | each.scores for each in fits if "inverse_penalty" in each.details])


def positive_control_table():
    targets = {"w=0.5": "readout", "coin flips": "coin"}
    rows = {
        f"{name}: new data, Brier": same_input(target).deciding("c_q") for target, name in targets.items()
    }
    for target, name in targets.items():
        pair = fixed(target).deciding("c_q")
        rows[f"{name}: {pair.replacement.cases:,} fixed cases, Brier"] = pair
    for target, name in targets.items():
        pair = on_few_cases(target)
        rows[f"{name}: {pair.replacement.cases} fixed cases, accuracy"] = pair
    return verdict_table(rows, "Labels: test")
