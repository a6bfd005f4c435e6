import pytest

from qfusion.papers.adaptive_fusion.arms import select_arms
from qfusion.runs import planned_records


def test_every_recorded_run_holds_exactly_the_arms_that_its_parameters_select():
    for parameters, record in planned_records("adaptive_fusion"):
        arms = select_arms(parameters["model"], parameters["dataset"])
        recorded = {each.model for each in record.evaluations}
        assert recorded == {*arms.branches, *arms.longer, *arms.fused, *arms.baselines}


def test_a_fusion_brings_its_branches_and_an_unknown_arm_is_named():
    assert select_arms("shallow_fixed_dhf+svm", "my_scans").branches == ["fixed", "shallow"]
    with pytest.raises(ValueError, match="resnet_fixed_tsh'"):
        select_arms("resnet_fixed_tsh", "breastmnist")
