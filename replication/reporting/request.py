"""What the user asks of `replication effects`, and the requests that contradict themselves."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Request(NamedTuple):
    """The command's options, under their own names."""

    outcome: list[str]
    treatment: str
    instrument: list[str]
    baseline: str | None
    dose: bool
    drop_arm: list[str]
    covariates: list[str] | None
    exclude: list[str]
    clusters: str | None
    strata: list[str]
    controls: list[str]
    weights: str | None
    propensity: list[str]
    target: str | None
    unit: str | None
    time: str | None
    cross_section: bool
    placebo: list[str]
    by: list[str]
    maximise: bool
    minimise: bool
    cost: float | None
    rule_on: list[str]
    missing: list[str]
    drop_incomplete: bool
    trees: int | None
    seed: int
    cores: int

    def given(self, *fields: str) -> list[str]:
        """Those of these options that were passed, as they are typed."""
        values = {field: getattr(self, field) for field in fields}
        passed = [field for field, value in values.items() if not any(value is no for no in (None, False))]
        return [f"--{field.replace('_', '-')}" for field in passed if values[field] != []]

    @property
    def rule_options(self) -> list[str]:
        return self.given("maximise", "minimise", "cost", "rule_on")

    def check(self) -> None:
        if self.cost is not None and not math.isfinite(self.cost):
            raise ValueError(f"--cost must be a finite number, got {self.cost}")
        if (self.unit is None) != (self.time is None):
            raise ValueError("a panel needs both --unit and --time")
        if self.unit is not None:
            others = self.given("instrument", "strata", "controls", "propensity", "dose", "cross_section")
            others += [f"--target {self.target}"] * (self.target not in (None, "treated"))
            _refuse(others + self.rule_options, "--unit and --time, which estimate the effect on the treated")
        if self.instrument:
            _refuse(
                self.rule_options, "--instrument: a rule needs everyone's effect, not only the compliers'"
            )
        if self.dose:
            _refuse(self.given("baseline"), "--dose")
        if len(self.outcome) > 1:
            _refuse(self.rule_options, "several outcomes: a rule serves one")


def _refuse(options: Sequence[str], other: str) -> None:
    if options:
        raise ValueError(f"{options[0]} cannot be used with {other}")
