"""The order of an analysis. A further part that the data cannot support leaves the others standing."""

import warnings
from collections.abc import Callable
from functools import partial

from tqdm import tqdm

from replication.errors import NotIdentifiedError
from replication.reporting import averages, rules, variation
from replication.reporting.findings import Findings
from replication.reporting.fits import Fit, fit_study
from replication.reporting.messages import for_the_command
from replication.reporting.request import Request
from replication.reporting.study import Study

Step = tuple[str, Callable[[Findings], None]]


def analyse(
    studies: list[Study], placebos: list[Study], request: Request, bar: tqdm
) -> tuple[Findings, list[Fit]]:
    if request.rule_options and not (treatment := studies[0].treatment).arms:
        raise ValueError(
            f"{request.rule_options[0]} asks for a rule, which needs arms, but {treatment.reading}"
        )
    found, fits, cautions = Findings(), [], list[str]()
    for study in studies:
        bar.set_description_str("Estimating the effects")
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always", UserWarning)
            try:
                fits.append(fit_study(study, request))
            except NotIdentifiedError as error:
                raise (error.within(f"for {study.outcome!r},") if len(studies) > 1 else error) from None
        cautions += [str(warning.message) for warning in raised]
        bar.update()
    averages.report_averages(found, fits)
    # A panel's notes have been said, and a tree that cannot split is no news beside the search for variation.
    news = [text for text in cautions if text not in found.printed and not text.startswith("no tree could")]
    found.say(*(f"Warning: {for_the_command(text, request)}." for text in news))
    steps = _further_steps(fits, placebos, request)
    bar.total = bar.n + len(steps) + 1
    for label, step in steps:
        bar.set_description_str(label)
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always", UserWarning)
            try:
                step(found)
            except NotIdentifiedError as error:
                found.say(f"{label} left out: {for_the_command(error.finding, request)}.")
                raised.clear()
        if new := [text for warning in raised if (text := str(warning.message)) not in cautions]:
            found.say(f"Warning for {label[0].lower()}{label[1:]}: {for_the_command(new[0], request)}.")
        bar.update()
    return found, fits


def _further_steps(fits: list[Fit], placebos: list[Study], request: Request) -> list[Step]:
    first, steps = fits[0], list[Step]()
    for fit in fits:
        suffix = f": {fit.study.outcome}" * (len(fits) > 1)
        of = f" for {fit.study.outcome}" * (len(fits) > 1)
        if fit.study.panel is not None:
            steps.append((f"Event study{of}", partial(averages.report_events, fit=fit, suffix=suffix)))
        if fit.study.instruments is not None:
            steps.append((f"First stage{of}", partial(averages.report_stages, fit=fit, suffix=suffix)))
        for name, column in fit.study.columns("by").items() if request.by else ():
            steps.append(
                (f"Groups by {name}{of}", partial(variation.report_groups, by=column, fit=fit, suffix=suffix))
            )
        if fit.study.panel is None:
            steps.append(
                (f"Groups by prediction{of}", partial(variation.report_variation, fit=fit, suffix=suffix))
            )
    if request.rule_options:
        steps.append(("Treatment rule", partial(rules.report_rule, fit=first, request=request)))
        steps.append(("Targeting curves", partial(rules.report_targeting, fit=first, request=request)))
    for study in placebos:
        test = partial(averages.report_placebo, first=first, study=study, request=request)
        steps.append((f"Placebo test on {study.outcome}", test))
    if first.study.panel is None:
        steps.append(("Overlap and balance", partial(averages.report_overlap, fit=first)))
    return steps
