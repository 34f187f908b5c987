"""`replication effects`."""

import argparse
import warnings

from tqdm import tqdm

from replication.cli.user_data import file_options
from replication.inputs.files.read_table import read_table
from replication.rendering.summary import Summary
from replication.reporting.messages import for_the_command
from replication.reporting.output import FILES, write_findings
from replication.reporting.request import Request
from replication.reporting.steps import analyse
from replication.reporting.study import read_studies, roles_of

_PROGRESS = "{desc:<24}{bar}| {n}/{total} {elapsed}"


def estimate_effects(options: argparse.Namespace) -> None:
    request = Request(*(getattr(options, field) for field in Request._fields))
    request.check()
    _check_folder(options)
    try:
        frame, reading = read_table(
            options.file,
            file_options(options),
            roles_of(request),
            request.covariates,
            request.exclude,
            named_arms=True,
        )
        studies, placebos, notes = read_studies(frame, request)
        notes = [*dict.fromkeys([*notes, *reading])]
        with tqdm(total=len(studies) + 3, disable=options.quiet, leave=False, bar_format=_PROGRESS) as bar:
            found, fits = analyse(studies, placebos, request, bar)
            bar.set_description_str("Writing the report")
            # Figures would repeat the warnings of their steps.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                write_findings(found, fits, notes, options.out)
    except ValueError as error:
        raise ValueError(for_the_command(error, request)) from None
    print(Summary([*found.printed, *notes, f"Report: {options.out / 'report.html'}"]))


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
