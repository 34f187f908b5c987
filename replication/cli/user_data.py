"""`replication classes` and `replication audit`."""

import argparse
import json
import sys
import warnings

import pandas as pd

from replication.auditing.class_tables import redundancy_tables
from replication.auditing.findings import describe_redundancy, redundancy_as_dict
from replication.auditing.redundancy import find_redundancy
from replication.inputs.files.read_table import DECIMAL_MARKS, FileOptions, read_table
from replication.inputs.missing_codes import once_blanked
from replication.inputs.names import choose_columns
from replication.inputs.screening import usable_columns
from replication.rendering.summary import as_text
lazy from replication.auditing.report import AUDIT_FILES
lazy from replication.auditing.run import audit


def list_classes(options: argparse.Namespace) -> None:
    frame, notes = _read(options)
    chosen = choose_columns(frame, options.covariates, options.exclude)
    covariates, left_out, overview = usable_columns(chosen, {}, options.covariates is not None, dense=True)
    redundancy = find_redundancy(covariates)
    if options.json:
        print(json.dumps(redundancy_as_dict(redundancy) | {"notes": notes + left_out}, indent=2))
        return
    print(
        "\n".join(dict.fromkeys([*overview, *describe_redundancy(redundancy), *notes, *left_out])),
        *map(as_text, redundancy_tables(redundancy)),
        sep="\n\n",
    )


def audit_file(options: argparse.Namespace) -> None:
    if options.file.resolve() in [(options.out / name).resolve() for name in AUDIT_FILES]:
        raise ValueError(f"--out {options.out} would overwrite {options.file}. Name another folder")
    frame, notes = _read(options)
    warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}.", file=sys.stderr)
    found = audit(
        frame,
        options.outcome,
        options.treatment,
        options.covariates,
        exclude=options.exclude,
        clusters=options.clusters,
        drop_incomplete=options.drop_incomplete,
        missing=once_blanked(options.missing),
        estimator=options.estimator,
        estimand=options.estimand,
        n_seeds=options.seeds,
        n_estimators=options.trees,
        max_rows=options.max_rows,
        top=options.top,
        n_jobs=options.cores,
        random_state=options.seed,
        out=options.out,
        notes=notes,
        verbose=not options.quiet,
    )
    print(f"{found.summary()}\nReport: {options.out / 'report.html'}")


def file_options(options: argparse.Namespace) -> FileOptions:
    return FileOptions(options.encoding, DECIMAL_MARKS[options.decimal], options.sheet, options.missing)


def _read(options: argparse.Namespace) -> tuple[pd.DataFrame, list[str]]:
    roles = {role: vars(options).get(role) for role in ("outcome", "treatment", "clusters")}
    return read_table(options.file, file_options(options), roles, options.covariates, options.exclude)
