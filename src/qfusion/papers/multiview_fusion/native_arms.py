"""The arms of Tables 5 and 6 of Alavi et al. (arXiv:2610.21395), and our controls beside them."""

from typing import NamedTuple

from qfusion.papers.multiview_fusion.evidence import TMC, Completion
from qfusion.papers.multiview_fusion.native_views import ViewAttention

# Each is the best of three in the pilot that notebooks/plan.yml describes.
_LEARNING_RATES = {ViewAttention: 0.001, TMC: 0.1, Completion: 0.01}


class NativeArm(NamedTuple):
    network: type[ViewAttention | TMC]
    added_view: str | None  # as `NativeViews` names them
    most_epochs: int

    @property
    def learning_rate(self) -> float:
        return _LEARNING_RATES[self.network]


ARMS = {
    "attention": {
        "att_c": NativeArm(ViewAttention, None, 240),
        "att_cq": NativeArm(ViewAttention, "q", 240),
        "att_cqp": NativeArm(ViewAttention, "qp", 240),
        "att_cr": NativeArm(ViewAttention, "r", 240),
        "att_cs": NativeArm(ViewAttention, "s", 240),
        "tmc": NativeArm(TMC, None, 3000),
    },
    "evidence": {
        "tmc": NativeArm(TMC, None, 12000),
        "tmc_q": NativeArm(TMC, "q", 12000),
        "tmc_qp": NativeArm(TMC, "qp", 12000),
        "tmc_r": NativeArm(TMC, "r", 12000),
        "tcvc": NativeArm(Completion, None, 1000),
    },
}
HYBRIDS = {"attention": "att_cq", "evidence": "tmc_q"}
