"""`replication reduce`."""

import argparse
from pathlib import Path

from replication.auditing.redundancy import find_redundancy
from replication.cli.user_data import file_options
from replication.inputs.files.copy_table import copier, copy_without
from replication.inputs.files.read_table import read_table
from replication.inputs.files.statistical import readstat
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
    notes += _sets_not_kept(options.file, options.encoding)
    print(*(removed or ["No column is redundant."]), *notes, f"Wrote {options.out}", sep="\n")


def _sets_not_kept(file: Path, encoding: str | None) -> list[str]:
    """pyreadstat reads SPSS's multiple-response sets, but cannot write them."""
    if file.suffix.lower() not in (".sav", ".zsav"):
        return []
    sets = readstat(file, metadataonly=True, encoding=encoding)[1].mr_sets
    names = ", ".join(f"${printable(name)}" for name in sets)
    return [f"Multiple-response sets were not kept: {names}. Define them again in SPSS."] if sets else []
