"""`replication reduce`."""

import argparse

from replication.auditing.redundancy import find_redundancy
from replication.cli.user_data import file_options
from replication.inputs.files.copy_table import copier, copy_without
from replication.inputs.files.read_table import read_table
from replication.inputs.names import choose_columns
from replication.inputs.screening import usable_columns
from replication.wording import printable


def reduce_file(options: argparse.Namespace) -> None:
    copier(options.file, options.out)  # fail before the work, not after it
    frame, notes = read_table(options.file, file_options(options), {}, options.covariates, options.exclude)
    chosen = choose_columns(frame, options.covariates, options.exclude)
    # An identifier or a constant absorbs nothing, and is copied like any other column that is no covariate.
    covariates = usable_columns(chosen, {}, options.covariates is not None).covariates
    redundant = find_redundancy(covariates).redundant
    copy_without(options.file, file_options(options), redundant.keys(), options.out)
    removed = [
        f"Removed {printable(name)}: {printable(kept)} offers all its splits."
        for name, kept in redundant.items()
    ]
    if unjudged := [printable(name) for name in frame if name not in covariates]:
        notes.insert(0, f"Kept, but not taken for covariates: {', '.join(unjudged)}.")
    print(*(removed or ["No column is redundant."]), *notes, f"Wrote {options.out}", sep="\n")
