"""The report's first part: the average effects beside the plain ones, and what they assume."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats.multitest import multipletests

from replication import plots
from replication.inference.balance import balance
from replication.inference.instrument_summary import instrument_blocks
from replication.inference.instruments import describe_first_stage, strength
from replication.inference.placebo import PlaceboTest
from replication.inference.refits import with_encodings
from replication.inference.summary import describe_rows, describe_strata
from replication.inference.tables import estimate_table, in_words, shown_p, stated_p
from replication.rendering.tables import Table
from replication.reporting.findings import Drawing, Findings, panel_lines
from replication.reporting.fits import Fit, fit_study, plain_estimates
from replication.reporting.request import Request
from replication.reporting.study import Study

_TARGET_WORDS = {
    "all": "",
    "treated": " among the treated",
    "control": " among the controls",
    "overlap": " where treatment varies",
}


def among(fit: Fit) -> str:
    treatment = fit.study.treatment
    if fit.study.instruments is not None:
        return " among the compliers" + ", weighted as in 2SLS," * (fit.target == "overlap")
    if fit.target == "treated" and len(treatment.arms) > 2:
        return " among the rows of that arm"
    return _TARGET_WORDS[fit.target]


def report_averages(found: Findings, fits: list[Fit]) -> None:
    first = fits[0]
    found.say(f"Estimator: {type(first.model).__name__}, because {_reason(first.study)}.")
    found.say(*_describe_sample(fits))
    p_values = pd.concat([fit.estimates["p"] for fit in fits], keys=range(len(fits)))
    adjusted = pd.Series(multipletests(p_values.fillna(1), method="holm")[1], p_values.index)
    for place, fit in enumerate(fits):
        if fit.refusal:
            found.say(
                f"The effect over all rows cannot be estimated ({fit.refusal.finding}). The effects of such rows in "
                "effects.csv are extrapolations."
            )
        if len(fit.estimates) < len(fit.study.treatment.contrasts):
            found.say(
                "Not every arm's average can be estimated. For those, effects.csv holds extrapolations."
            )
        for contrast, line in fit.estimates.iterrows():
            found.say(
                f"The average effect of {contrast} on {fit.study.outcome}{among(fit)} is {in_words(line)}"
                + f"; adjusted {stated_p(adjusted[place][contrast])}" * (len(fits) > 1)
                + "."
            )
    found.say(_first_table(fits, adjusted), _assumption(first))


def _reason(study: Study) -> str:
    names = study.names
    if study.panel is not None:
        return f"{names['unit'][0]} and {names['time'][0]} make a panel; {study.treatment.reading}"
    if names["instrument"]:
        are = "is an instrument" if len(names["instrument"]) == 1 else "are instruments"
        return f"{' and '.join(names['instrument'])} {are}; {study.treatment.reading}"
    return study.treatment.reading


def _describe_sample(fits: list[Fit]) -> list[str]:
    study = fits[0].study
    weighted = "".join(f", weighted by {name}" for name in study.names["weights"])
    sizes = {fit.study.outcome: describe_rows(fit.study.rows) for fit in fits}
    size = sizes[study.outcome]
    if len(set(sizes.values())) > 1:
        size = "; ".join(f"{rows} for {outcome}" for outcome, rows in sizes.items())
    if (panel := study.panel) is not None:
        treated = np.count_nonzero(panel.cohort < len(panel.periods))
        return [
            f"Sample: {size}{weighted}. Over {len(panel.periods):,} periods, {treated:,} of {len(panel.row):,} units "
            "start treatment, and are compared with those that have not started.",
            *(note for fit in fits for note in fit.model.notes_),
        ]
    return [f"Sample: {size}{weighted}.", *describe_strata(fits[0].scored.record)]


def _first_table(fits: list[Fit], adjusted: pd.Series) -> Table:
    panels, several_arms = {}, len(fits[0].study.treatment.arms) > 2
    for place, fit in enumerate(fits):
        treatment, ours = fit.study.treatment, type(fit.model).__name__
        methods = {ours: fit.estimates} | plain_estimates(fit.study)
        lines = [(contrast, method) for contrast in fit.estimates.index for method in methods]
        frame = pd.DataFrame([methods[method].loc[contrast] for contrast, method in lines])
        cells = estimate_table("", frame.reset_index(drop=True)).panels[""].iloc[:, 1:]
        cells.insert(0, "Method", [method for _, method in lines])
        own = cells["Method"] == ours
        if several_arms:
            labels = dict(zip(treatment.contrasts, treatment.labels[1:], strict=True))
            cells.insert(0, "Arm", [labels[contrast] * (method == ours) for contrast, method in lines])
        if len(adjusted) > 1:
            cells.loc[own, "Adjusted p"] = [*map(shown_p, adjusted[place])]
        if fit.study.panel is None and fit.study.instruments is None:
            cells.loc[own, "Robustness"] = [f"{value:.1%}" for value in _robustness(fit)]
        subject = f"Against {treatment.labels[0]}," if several_arms else f"Of {treatment.contrasts[0]}"
        panels[f"{subject} on {fit.study.outcome}"] = cells.fillna("")
    return Table("Average effects", panels, _table_notes(fits[0], cells, len(adjusted)), 1 + several_arms)


def _robustness(fit: Fit) -> Any:
    with warnings.catch_warnings(action="ignore"):  # the average has raised them
        return np.ravel(fit.scored.sensitivity(target=fit.target).robustness_value)


def _table_notes(fit: Fit, cells: pd.DataFrame, tests: int) -> str:
    study, names = fit.study, fit.study.names
    terms = ["the strata"] * bool(names["strata"]) + ["the controls"] * bool(names["controls"])
    terms += ["the covariates, as straight lines"] * bool(len(study.covariates.columns))
    regressions = [method for method in ("OLS", "2SLS") if (cells["Method"] == method).any()]
    clusters = names["clusters"] or names["unit"]
    notes = [
        f"{' and '.join(regressions)} adjust{'s' * (len(regressions) == 1)} for {' and '.join(terms)}."
        * bool(regressions and terms),
        f"Standard errors are clustered by {clusters[0]}." if clusters else "Standard errors are robust.",
        "The first interval is Anderson and Rubin's, which holds even if the instrument is weak."
        * bool(names["instrument"]),
        f"Adjusted p allows for the {tests} effects, by Holm's method." * (tests > 1),
        "Robustness is the share of the unexplained variation in both outcome and treatment that an omitted "
        "confounder must explain to bring the estimate to zero." * ("Robustness" in cells),
    ]
    return " ".join(filter(None, notes))


def _assumption(fit: Fit) -> str:
    study, treatment = fit.study, fit.study.treatment.name
    adjusts = bool(len(study.covariates.columns) or study.names["controls"])
    if study.panel is not None:
        return (
            f"This is causal if, without {treatment}, the treated units' outcomes would have moved like those of the "
            f"others{' with the same covariates' * adjusts}, and did not respond before it began."
        )
    assigned = " and ".join(study.names["instrument"]) or treatment
    plural = len(study.names["instrument"]) > 1
    given = " within the strata" * bool(study.names["strata"]) + " given the covariates" * adjusts
    random = f"{'are' if plural else 'is'} as good as random{given}"
    if study.chances is not None:
        random = "was assigned at random with the stated chances"
    if study.instruments is None:
        return f"This is causal if {assigned} {random}{', and changed no covariate' * adjusts}."
    stage = fit.scored.first_stage()
    first = f"In the first stage, {describe_first_stage(stage)}."
    if study.instruments.shape[1] > 1:
        first = f"Combined into one, the instruments have a first stage with F = {strength(stage):,.1f}."
    return (
        f"This is causal if {assigned} {random}, move{'s' * (not plural)} {treatment} in one direction, and "
        f"affect{'s' * (not plural)} the outcome in no other way. {first}"
    )


def report_stages(found: Findings, fit: Fit, suffix: str) -> None:
    stages = next(block for block in instrument_blocks(fit.scored.record) if isinstance(block, Table))
    found.add("Checks", stages._replace(title=stages.title + suffix))


def report_placebo(found: Findings, first: Fit, study: Study, request: Request) -> None:
    left_out: list[Any] = []
    if first.study.panel is None and study.outcome in first.scored.record.encodings():
        left_out = with_encodings(first.scored.record, study.outcome, "--placebo")
    controls = [name for name in study.names["controls"] if name not in [study.outcome, *left_out]]
    study = study.without(left_out)._replace(names=study.names | {"controls": controls})
    table = fit_study(study, request._replace(target=first.target)).estimates
    shown, verdict = PlaceboTest(study.outcome, first.target, table, left_out).summary().blocks
    effect = f", the estimate is {in_words(table.iloc[0])}" * (len(table) == 1)
    found.say(f"On the placebo outcome {study.outcome}{effect}{'.' if effect else ':'} {verdict}")
    found.add("Checks", shown)


def report_events(found: Findings, fit: Fit, suffix: str) -> None:
    events = fit.model.event_study()
    table, verdict = events.summary().blocks
    found.say(f"For {fit.study.outcome}: {verdict}" if suffix else verdict)
    caption = f"The effect on {fit.study.outcome}. Before treatment it should be zero."
    found.add(f"Effects over time{suffix}", Drawing(partial(plots.event_study, events), caption), table)


def report_overlap(found: Findings, fit: Fit) -> None:
    record = fit.scored.record
    if record.first.assignment.dose or fit.study.covariates.columns.empty:
        return
    if fit.study.chances is None:
        caption = f"The chances of the {'instrument' if record.instrumented else 'treatment'}, given the covariates."
        arms = len(record.contrasts) + 1
        found.add(
            "Checks", Drawing(partial(plots.overlap, fit.scored), caption, panel_lines(arms * (arms > 2)))
        )
    if lines := min(balance(record, fit.target).index.get_level_values(-1).nunique(), 15):
        caption = "How far the arms differ in each covariate. Below 0.1 is commonly taken for balanced."
        found.add("Checks", Drawing(partial(plots.balance, fit.scored, target=fit.target), caption, lines))
