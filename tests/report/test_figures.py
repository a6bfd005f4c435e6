import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from qfusion.report.figures import show_learning_curves


def test_the_learning_curves_of_one_epoch_are_not_empty(monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", lambda: None)
    columns = [f"{part}_{name}" for part in ("training", "validation") for name in ("loss", "accuracy")]
    with plt.rc_context({"figure.constrained_layout.use": True}):
        show_learning_curves(pd.DataFrame([[0.7, 0.6, 0.5, 0.8]], columns=columns, index=[1]), 1)
    figure = plt.gcf()
    figure.legends.clear()
    figure.canvas.draw()
    pixels = np.asarray(figure.canvas.buffer_rgba())[..., :3]
    plt.close(figure)
    assert np.ptp(pixels, axis=2).any()  # All but the curves is black, white or grey.
