"""The steps of an analysis. Each adds sentences, tables and figures."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from replication import plots
from replication.errors import NotIdentifiedError
from replication.inference.balance import balance
from replication.inference.groups import GroupEffects
from replication.inference.instruments import describe_first_stage
from replication.inference.summary import describe_rows
from replication.inference.tables import estimate_frame, estimate_table, in_words, stated_p
from replication.inputs.covariates import read_covariates
from replication.inputs.table import Variables
from replication.policy.tree import PolicyTree
from replication.rendering.tables import Table
from replication.reporting.choice import Choice

_LEVEL = 0.05
_MOST_UNASKED_WORK = 3e8
"""Columns squared, times rows, times ordered pairs of actions: a few seconds' search for a rule."""
_TARGET_WORDS = {
    "all": "",
    "treated": " among the treated",
    "control": " among the controls",
    "overlap": " where treatment varies",
}


class Drawing(NamedTuple):
    draw: Callable[..., Any]
    """Takes `ax`."""
    caption: str
    lines: int = 10
    """Of text, to which its height amounts."""


@dataclass
class EffectFindings:
    sample: Variables
    names: dict[str, str]
    choice: Choice
    sentences: list[str] = field(default_factory=list)
    sections: dict[str, list[str | Table | Drawing]] = field(default_factory=dict)
    target: str = "all"

    @property
    def model(self) -> Any:
        return self.choice.estimator

    @property
    def instrumented(self) -> bool:
        return self.sample.instrument is not None

    def add(self, section: str, *blocks: str | Table | Drawing) -> None:
        self.sections.setdefault(section, []).extend(blocks)

    def fit(self) -> None:
        sample = self.sample
        self.model.fit(sample.covariates, sample.outcome, *self.choice.arguments, clusters=sample.clusters)
        self.sentences.append(
            f"Estimator: {self.choice.reason}. Sample: {describe_rows(self.model.score_record().rows)}."
        )

    def average(self) -> None:
        """Of all rows if they overlap, and otherwise of the first target that does."""
        targets = ["all"] if self.instrumented else self.model.score_record().targets
        for self.target in targets:
            try:
                found = self.model.average_effect(self.target)
                break
            except NotIdentifiedError as error:
                if self.target == targets[-1]:
                    raise
                if self.target == "all":
                    self.sentences.append(
                        f"The effect over all rows cannot be estimated ({error.finding}). The "
                        "effects of such rows in effects.csv are extrapolations."
                    )
        frame = found if isinstance(found, pd.DataFrame) else estimate_frame({self.choice.contrast: found})
        among = " among the compliers" if self.instrumented else _TARGET_WORDS[self.target]
        for contrast, line in frame.iterrows():
            against = "" if self.choice.contrast else f" against {self.model.baseline_}"
            self.sentences.append(
                f"The average effect of {contrast}{against} on {self.names['outcome']}{among} is {in_words(line)}."
            )
        self.sentences.append(self._assumption())
        self.add("Average effects", *self.model.summary().blocks[1:])
        self.add(
            "Average effects", Drawing(partial(plots.distribution, self.model), "Each row's held-out effect.")
        )

    def _assumption(self) -> str:
        treatment, outcome = self.names["treatment"], self.names["outcome"]
        if not self.instrumented:
            return f"This is causal if {treatment} is as good as random given the covariates, and affects none of them."
        return (
            f"This is causal if {self.names['instrument']} is as good as random given the covariates, moves "
            f"{treatment} in one direction, and affects {outcome} in no other way. In the first stage, "
            f"{describe_first_stage(self.model.first_stage())}."
        )

    def groups(self, by: pd.Series | None = None) -> None:
        found: GroupEffects = self.model.group_effects(by, target=self.target)
        name = found.table.index.names[-1]
        basis = "quartiles of the predicted effect" if by is None else f"the groups of {name}"
        for arm, p in (
            found.p_value.items() if isinstance(found.p_value, pd.Series) else [(None, found.p_value)]
        ):
            subject = "the effect" if arm is None else f"the effect of {arm}"
            verdict = (
                f"{subject} differs" if p < _LEVEL else f"there is no clear evidence that {subject} differs"
            )
            if pd.notna(p):
                self.sentences.append(f"Between {basis}, {verdict} ({stated_p(p)}).")
        effects, *profiles = found.summary().blocks
        drawing = Drawing(partial(plots.groups, found), f"Effects by {name}.", len(found.table))
        self.add("Who gains", effects, drawing, *profiles)

    def modifiers(self) -> None:
        shares = self.model.importance()
        caption = "The covariates on which the trees split most. They need not be causes."
        self.add("Who gains", Drawing(partial(plots.importance, self.model), caption, min(len(shares), 15)))
        if shares.any():
            name = self.model.source_column(int(shares.argmax()))
            caption = (
                f"The effect along {name}, on which the trees split most. As it was chosen from these data, the "
                "differences may be overstated."
            )
            self.add(
                "Who gains", Drawing(partial(plots.along, self.model, name, target=self.target), caption)
            )

    def targeting(self) -> None:
        rate = self.model.rate()
        notes = "Priorities were learned on half of the rows, and judged on the other half."
        self.add(
            "Whom to treat",
            estimate_table("Gain from treating by predicted effect", estimate_frame({"AUTOC": rate}), notes),
            Drawing(partial(plots.toc, rate), "The targeting curve, with pointwise 95% intervals."),
            Drawing(partial(plots.qini, rate), "The Qini curve, with pointwise 95% intervals."),
        )

    def rule(self, columns: pd.DataFrame | None, cost: float, minimise: bool) -> None:
        if columns is None:
            columns, actions = self.sample.covariates, len(self.model.score_record().contrasts) + 1
            width = len(read_covariates(columns).layout.names)
            if width**2 * len(columns) * actions * (actions - 1) > _MOST_UNASKED_WORK:
                self.sentences.append(
                    "Treatment rule left out: a search of all covariates would be slow. Name some with --rule-on."
                )
                return
        tree = PolicyTree(n_jobs=self.model.n_jobs, verbose=False)
        value = self.model.policy_value(tree, columns, cost=cost, minimise=minimise)
        best = value.table["estimate"].idxmin()
        line, goal = value.table.loc[best], "lower" if minimise else "higher"
        verdict = "gains" if line["lower"] > 0 else "is not clearly better: it gains"
        same = {"control": "treating no one", "treated": "treating everyone"} if self.choice.contrast else {}
        self.sentences.append(
            f"If {goal} {self.names['outcome']} is better and treatment costs {cost:g}, the best single choice is "
            f"{same.get(best, f'{best} for everyone')}."
            + f" Against that, a rule of depth 2 {verdict} {in_words(line)} per held-out row."
            * bool(line["se"])
        )
        drawing = Drawing(partial(plots.policy, value.policy), "The rule, learned on half of the rows.", 7)
        self.add("Whom to treat", drawing, *value.summary().blocks)

    def checks(self) -> None:
        of = "instrument" if self.instrumented else "treatment"
        lines = min(balance(self.model.score_record(), self.target).index.get_level_values(-1).nunique(), 15)
        self.add(
            "Overlap and balance",
            Drawing(partial(plots.overlap, self.model), f"The chances of the {of}, given the covariates."),
            Drawing(
                partial(plots.balance, self.model, target=self.target),
                "Below 0.1 is commonly taken for balanced.",
                lines,
            ),
        )

    def row_effects(self) -> pd.DataFrame:
        """No name of the user's starts a cell, where a spreadsheet might run it as a formula."""
        effects, errors = (pd.DataFrame(part).to_numpy().T for part in self.model.predict(return_std=True))
        columns = {"row": self.sample.covariates.index}
        for arm, effect, error in zip(self.model.score_record().contrasts, effects, errors, strict=True):
            suffix = "" if arm is None else f"_{arm}"
            columns |= {f"effect{suffix}": effect, f"se{suffix}": error}
        return pd.DataFrame(columns)
