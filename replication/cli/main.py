"""The `replication` command. Its imports are lazy, so that each subcommand loads only what it needs."""

import argparse
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
lazy from tempfile import TemporaryDirectory

lazy from platformdirs import user_cache_path
lazy from snakemake.cli import main as snakemake

from replication.project import ROOT
lazy from replication.cli.effects import estimate_effects
lazy from replication.cli.inspect_fit import inspect_fit
lazy from replication.cli.reduce_file import reduce_file
lazy from replication.cli.user_data import audit_file, list_classes
lazy from replication.cli.verify import verify

_OUT_OF_MEMORY = "this machine has too little free memory for the job. Use fewer rows, columns or trees"


def main(argv: list[str] | None = None) -> int:
    parser = _parser()
    options, rest = parser.parse_known_args(argv)
    if rest and options.command != "run":
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    try:
        return _run(rest) if options.command == "run" else _dispatch(options)
    except BrokenPipeError:
        sys.stdout = sys.stderr  # or the exit would flush the closed pipe and complain again
        return 1
    except (ValueError, OSError) as error:
        print(f"replication {options.command}: error: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print(f"replication {options.command}: error: {_OUT_OF_MEMORY}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="replication", description="Replicate Niu (2026), Representation Multiplicity in Causal Forests."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser(
        "run",
        help="run the DAG in the current folder",
        usage="replication run [TARGET] [--cores N] [--config NAME=VALUE ...] [any Snakemake option]",
        description="Run the DAG and write to results/. Every argument goes to Snakemake; cores default to all.",
    )

    verify = commands.add_parser("verify", help="rebuild every number and compare it with the paper")
    verify.add_argument("--verbose", action="store_true", help="print each cell, check and tolerance")
    verify.add_argument("--json", action="store_true", help="print every check as JSON")
    verify.add_argument(
        "--refit",
        action="store_true",
        help="also refit all of the job-training study, and part of each other",
    )

    inspect = commands.add_parser("inspect", help="show one fit or fold of the job-training study")
    inspect.add_argument(
        "fit", nargs="?", help="such as nsw/spec1/full/seed1, or a fold's path; omit to list fits"
    )
    inspect.add_argument("--fold", type=int, choices=range(1, 6), help="show this fold only")
    inspect.add_argument(
        "--against", metavar="FIT", help="a fit, or a variant or seedN, to compare signs with"
    )
    inspect.add_argument(
        "--rows", type=int, default=20, metavar="N", help="sign changes to list (default 20)"
    )

    for command in (verify, inspect):
        command.add_argument(
            "--results", type=Path, default=Path("results"), metavar="DIR", help="default results"
        )
    _add_user_data_commands(commands)
    return parser


def _add_user_data_commands(commands: Any) -> None:
    classes = commands.add_parser("classes", help="list the split classes and near copies in a data file")
    classes.add_argument("--json", action="store_true", help="print JSON")

    audit = commands.add_parser("audit", help="test whether redundant columns move your own results")
    add = audit.add_argument
    add("--outcome", required=True, metavar="Y")
    add("--treatment", required=True, metavar="W", help="coded 0/1, true/false or yes/no")
    add("--out", required=True, type=Path, metavar="DIR", help="for audit.json, CSV files and report.html")
    add("--clusters", metavar="COLUMN", help="keep these groups whole, and cluster the errors")
    add("--drop-incomplete", action="store_true", help="leave out rows without outcome, treatment or cluster")
    choose = audit.add_mutually_exclusive_group().add_argument
    choose("--estimator", choices=["dml", "causal-forest"], default="dml", help="default dml")
    choose(
        "--command",
        dest="estimator",
        type=_words,
        metavar="'PROGRAM ...'",
        help="your own estimator, run with three more arguments: a data file, a file for the effects, a seed",
    )
    add("--max-rows", type=_at_least(1), metavar="N", help="default 10000, or all with --command")
    add("--estimand", choices=["atet", "ate"], default="atet", type=str.lower, help="default atet")
    add("--seeds", type=_at_least(4), default=5, metavar="N", help="fits of each variant (default 5)")
    add("--trees", type=_at_least(1), metavar="N", help="default 500, or 2000 for a causal forest")
    add("--top", type=float, default=0.1, metavar="SHARE", help="the size of the top set (default 0.1)")
    add("--seed", type=_at_least(0), default=0, help="default 0")
    add("--cores", type=_cores, default=-1, metavar="N", help="default all")
    add("--quiet", action="store_true", help="show no progress bar")

    effects = _add_effects(commands)
    reduce = commands.add_parser("reduce", help="write a data file without its redundant columns")
    reduce.add_argument("--out", required=True, type=Path, metavar="FILE", help="in FILE's format, or .csv")
    reduce.add_argument(
        "--keep",
        "--exclude",
        dest="exclude",
        nargs="+",
        default=[],
        metavar="X",
        help="columns that are not covariates, such as the outcome",
    )
    for command in (classes, audit, effects):
        command.add_argument(
            "--exclude", nargs="+", default=[], metavar="X", help="columns that are not covariates"
        )

    for command in (classes, audit, effects, reduce):
        add = command.add_argument
        add(
            "file", type=Path, metavar="FILE", help="delimited text, or Stata, SPSS, SAS, R, Excel or Parquet"
        )
        add(
            "--covariates",
            nargs="*" if command is effects else "+",
            metavar="X",
            help="default: every column that can be one",
        )
        add(
            "--missing",
            nargs="+",
            default=[],
            metavar="CODE",
            help="such as -99, or income=999 for one column",
        )
        add("--encoding", help="default UTF-8, or what the format declares")
        add("--decimal", choices=["point", "comma"], help="needed only if the numbers are ambiguous")
        add("--sheet", help="of a workbook (default the largest visible one)")


def _add_effects(commands: Any) -> argparse.ArgumentParser:
    effects = commands.add_parser("effects", help="estimate a treatment's effects, and write a report")
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add = effects.add_argument
    add("--outcome", required=True, **names, metavar="Y", help="one or several")
    add("--treatment", required=True, metavar="W", help="binary, a dose, or the names of several arms")
    add(
        "--out",
        required=True,
        type=Path,
        metavar="DIR",
        help="for the report, tables, figures and effects.csv",
    )
    add("--drop-incomplete", action="store_true", help="leave out rows without outcome, treatment or design")
    add("--trees", type=_at_least(1), metavar="N", help="default: the estimator's")
    add("--seed", type=_at_least(0), default=0, help="default 0")
    add("--cores", type=_cores, default=-1, metavar="N", help="default all")
    add("--quiet", action="store_true", help="show no progress bar")

    add = effects.add_argument_group("the treatment").add_argument
    add("--baseline", metavar="ARM", help="the arm that the others are compared with")
    add("--dose", action="store_true", help="its numbers are amounts: estimate the effect of one more unit")
    add("--drop-arm", **names, metavar="ARM", help="leave out the rows of these arms")

    add = effects.add_argument_group("the design").add_argument
    add("--clusters", metavar="COLUMN", help="keep these groups whole, and cluster the errors")
    add(
        "--strata",
        **names,
        metavar="X",
        help="compare rows within these groups, such as an experiment's blocks",
    )
    add("--controls", **names, metavar="X", help="adjust for these exactly, as straight lines")
    add("--weights", metavar="COLUMN", help="sampling weights")
    add(
        "--propensity",
        **names,
        metavar="P",
        help="the known chance of treatment: a number, a column, or ARM=P",
    )
    add("--instrument", **names, metavar="Z", help="estimate the effect among those whom these move")
    add("--unit", metavar="COLUMN", help="with --time: a panel, for difference in differences")
    add("--time", metavar="COLUMN", help="a panel's periods")
    add("--cross-section", action="store_true", help="compare a panel's rows as they are")

    add = effects.add_argument_group("further questions").add_argument
    add(
        "--target",
        choices=["all", "treated", "control", "overlap"],
        type=str.lower,
        help="whom to average over",
    )
    add("--by", **names, metavar="X", help="also give effects by the groups of these columns")
    add("--placebo", **names, metavar="Y", help="outcomes that the treatment cannot have changed")

    rule = effects.add_argument_group("whom to treat", "A rule is learned only if one of these is given.")
    add = rule.add_mutually_exclusive_group().add_argument
    add("--maximise", "--maximize", action="store_true", help="a high outcome is better")
    add("--minimise", "--minimize", action="store_true", help="a low outcome is better")
    rule.add_argument("--cost", type=float, help="of treating a row, in the outcome's units (default 0)")
    rule.add_argument(
        "--rule-on", **names, metavar="X", help="what the rule may use (default all covariates)"
    )
    return effects


def _words(command: str) -> list[str]:
    """Quotes hold a word together. A backslash escapes nothing, since Windows' paths are full of them."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    return list(words)


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"must be a whole number of at least {least}, got {text!r}")
        return int(text)

    return whole_number


def _cores(text: str) -> int:
    return -1 if text == "all" else _at_least(1)(text)


def _run(arguments: list[str]) -> int:
    try:
        TemporaryDirectory(dir=user_cache_path("snakemake", ensure_exists=True)).cleanup()
    except OSError:
        # Snakemake cannot start without a cache. The compiled forests and matplotlib's fonts go there too.
        cache = Path(".snakemake/cache").absolute()
        cache.mkdir(parents=True, exist_ok=True)
        os.environ["XDG_CACHE_HOME"] = str(cache)
        os.environ.setdefault("MPLCONFIGDIR", str(cache / "matplotlib"))
    # In this process, so that stopping it stops the run.
    # A later --cores overrides this one, and --snakefile ends the list so that a target can follow.
    return snakemake(["--cores", "all", "--snakefile", str(ROOT / "Snakefile"), *arguments])


def _dispatch(options: argparse.Namespace) -> int:
    """Returns the exit status."""
    match options.command:
        case "verify":
            return verify(options.results, options.json, options.refit, options.verbose)
        case "inspect":
            print(inspect_fit(options.results, options.fit, options.fold, options.against, options.rows))
        case "classes":
            list_classes(options)
        case "audit":
            audit_file(options)
        case "effects":
            estimate_effects(options)
        case "reduce":
            reduce_file(options)
    return 0
