"""`replication effects`."""

import argparse
import math
import warnings
from collections.abc import Callable
from functools import partial

import pandas as pd
from tqdm import tqdm

from replication.cli.user_data import file_options
from replication.errors import NotIdentifiedError
from replication.inputs.files.read_table import read_table
from replication.inputs.names import find_column
from replication.inputs.table import Variables, split_table
from replication.inputs.treatment import is_binary
from replication.rendering.summary import Summary
from replication.reporting.choice import choose_estimator
from replication.reporting.findings import EffectFindings
from replication.reporting.output import FILES, write_findings

Step = tuple[str, Callable[[], None]]


def estimate_effects(options: argparse.Namespace) -> None:
    _check_folder(options)
    if not math.isfinite(options.cost):
        raise ValueError(f"--cost must be a finite number, got {options.cost}")
    roles = {role: getattr(options, role) for role in ("outcome", "treatment", "instrument", "clusters")}
    wanted = options.covariates and [*dict.fromkeys([*options.covariates, *options.by, *options.rule_on])]
    unwanted = [name for name in options.exclude if name not in [*options.by, *options.rule_on]]
    frame, notes = read_table(options.file, file_options(options), roles, wanted, unwanted)
    sample, names, left_out = split_table(
        frame,
        roles,
        options.covariates,
        options.exclude,
        options.drop_incomplete,
        options.missing,
        binary=False,
    )
    settings = {"n_estimators": options.trees, "n_jobs": options.cores, "random_state": options.seed}
    found = EffectFindings(
        sample, names, choose_estimator(sample, names, options.baseline, **settings, verbose=False)
    )
    by, rule_on = (
        _named(frame, sample, names, *pair) for pair in [(options.by, "--by"), (options.rule_on, "--rule-on")]
    )
    extras = _further_steps(found, by, rule_on, options)

    layout, notes = (
        "{desc:<24}{bar}| {n}/{total} {elapsed}",
        [*dict.fromkeys([*sample.overview, *notes, *left_out])],
    )
    bar = tqdm(total=len(extras) + 3, disable=options.quiet, leave=False, bar_format=layout)
    with bar, warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", UserWarning)
        for label, step in [("the forest", found.fit), ("the average", found.average)]:
            bar.set_description_str(f"Estimating {label}")
            step()
            bar.update()
        found.sentences += dict.fromkeys(f"Warning: {warning.message}." for warning in raised)
        for label, step in extras:
            bar.set_description_str(label)
            _attempt(found, label, step)
            bar.update()
        bar.set_description_str("Writing the report")
        write_findings(found, notes, options.out)
    print(Summary([*found.sentences, *notes, f"Report: {options.out / 'report.html'}"]))


def _attempt(found: EffectFindings, label: str, step: Callable[[], None]) -> None:
    """A part that these data cannot support leaves the others standing."""
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", UserWarning)
        try:
            step()
        except NotIdentifiedError as error:
            found.sentences.append(f"{label} left out: {error.finding}.")
            return
    if raised and f"Warning: {raised[0].message}." not in found.sentences:
        found.sentences.append(f"Warning for {label[0].lower()}{label[1:]}: {raised[0].message}.")


def _further_steps(
    found: EffectFindings, by: pd.DataFrame, rule_on: pd.DataFrame, options: argparse.Namespace
) -> list[Step]:
    steps: list[Step] = [(f"Groups by {name}", partial(found.groups, column)) for name, column in by.items()]
    steps += [("Groups by prediction", found.groups), ("Important covariates", found.modifiers)]
    instrument, dose = found.sample.instrument, found.choice.dose
    if instrument is not None or dose:
        if options.cost or options.minimise or options.rule_on:
            raise ValueError(
                "--cost, --minimise and --rule-on concern a rule, which needs arms and no instrument"
            )
    else:
        steps += [("Targeting curves", found.targeting)] * bool(found.choice.contrast)
        columns = rule_on if options.rule_on else None
        steps.append(("Treatment rule", partial(found.rule, columns, options.cost, options.minimise)))
    return steps + [("Overlap and balance", found.checks)] * (
        not dose if instrument is None else is_binary(instrument)
    )


def _named(
    frame: pd.DataFrame, sample: Variables, names: dict[str, str], given: list[str], option: str
) -> pd.DataFrame:
    """These columns in the sample's rows, whether or not they are covariates."""
    columns = [*dict.fromkeys(find_column(frame, name, f"{option} column") for name in given)]
    for role, name in names.items():
        if name in columns and role != "clusters":
            raise ValueError(f"{option} cannot use the {role}, {name!r}")
    table = frame.loc[sample.covariates.index, columns]
    return table.assign(**{name: sample.covariates[name] for name in columns if name in sample.covariates})


def _check_folder(options: argparse.Namespace) -> None:
    if options.file.resolve() in [(options.out / name).resolve() for name in FILES]:
        raise ValueError(f"--out {options.out} would overwrite {options.file}. Name another folder")
    if options.out.is_file():
        raise ValueError(f"--out {options.out} is a file. Name a folder")
    held = [name for name in FILES if (options.out / name).exists()]
    summary = options.out / FILES[0]
    if held and not (summary.exists() and summary.read_bytes().startswith(b"Estimator: ")):
        raise ValueError(
            f"--out {options.out} holds a {held[0]} that this command did not write. Name another folder"
        )
