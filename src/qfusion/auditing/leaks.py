"""The leakage that an audit found, and the kinds that no look at the data can find."""

import numpy as np
import pandas as pd

from qfusion.auditing.design import Design
from qfusion.auditing.fitting import Trial
from qfusion.data.leakage import nearest_training_cases
from qfusion.readers.columns import separates_classes
from qfusion.readers.copies import comparable
from qfusion.text import listed

_MOST_CHECKED = 1000


def leaks_found(design: Design, trial: Trial) -> list[str]:
    sample = design.sample
    found = list(sample.leaks)
    if design.copies.by_chance:
        found.append(
            f"{design.copies.by_chance:,} rows repeat another, as chance would have it with so few possible "
            "rows. They count as separate cases."
        )
    if design.copies.surplus:
        done = "stayed in one fold" if sample.parts is None else "counted as one case in the intervals"
        found.append(f"Exact or near copies of other cases: {design.copies.surplus:,}. Copies {done}.")
    if left_out := int((~design.usable).sum()):
        found.append(f"Copies or relatives of test cases: {left_out:,}. They were left out of training.")
    if sample.x.ndim == 2:
        columns = pd.DataFrame(sample.x).select_dtypes("number").items()
        if telling := [
            name for name, x in columns if separates_classes(x.to_numpy(float, na_value=np.nan), sample.y)
        ]:
            found.append(
                f"The column {listed(telling)} separates the classes perfectly by itself, and was used. "
                "Remove it if it is an identifier, or would not be known when a prediction is needed."
            )
    x, test = trial.training[0], trial.test[:_MOST_CHECKED]
    can_compare = len(x) >= 5 and comparable(x) is not None
    if can_compare and (near := int(nearest_training_cases(x, test).is_near_duplicate.sum())):
        found.append(
            f"In one split, {near:,} of {len(test):,} test cases still come very close to a training case. "
            "If such cases are from one patient or source, give them one group."
        )
    return found


def leaks_unchecked(design: Design) -> list[str]:
    unchecked = [
        "Scaling, feature selection, oversampling or pretraining that saw all the cases beforehand.",
        "Inputs that were recorded after the outcome, or because of it.",
        "A model or settings that were chosen by looking at scores on these cases.",
    ]
    if design.sample.groups is None or design.sample.groups_were_found:
        unchecked.insert(
            0, "Cases of one patient or source that nothing in the data links: no groups were given."
        )
    if design.sample.x.ndim > 2:
        unchecked.append("Copies of an image that are flipped, rotated or cropped.")
    return unchecked
