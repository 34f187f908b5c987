import numpy as np
import pytest

from replication.inputs.arms import read_arms


def baseline_of(*arms):
    return read_arms(list(arms), np.ones(len(arms), bool), None)[0][0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "baseline",
    [
        "Control group",
        "Pure control",
        "control_arm",
        "3. CONTROL",
        "No treatment",
        "Usual care",
        "Wait-list",
        "0",
    ],
)
def test_a_baseline_is_known_by_its_name(baseline):
    assert baseline_of("+cash", "Birth control", "0.5", baseline) == baseline


@pytest.mark.filterwarnings("error")
def test_zero_and_a_negation_are_baselines():
    assert baseline_of(-1.0, 0.0, 0.05) == 0 and baseline_of("Insured", "Uninsured") == "Uninsured"


@pytest.mark.parametrize("arms", [("cash", "loan"), ("control", "drug", "placebo"), (1, 2, 3)])
def test_an_unclear_baseline_is_asked_for(arms):
    with pytest.warns(UserWarning, match="baseline="):
        assert baseline_of(*arms) == arms[0]
