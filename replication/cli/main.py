"""The `replication` command. Each subcommand imports what it needs when it runs, so that --help is quick."""

import argparse
import subprocess
import sys
from pathlib import Path

from replication.project import ROOT


def main(argv: list[str] | None = None) -> int:
    parser = _parser()
    options, rest = parser.parse_known_args(argv)
    if options.command == "run":
        return _run(rest)
    if rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    try:
        return options.handler(options)
    except BrokenPipeError:
        sys.stdout = sys.stderr  # or the exit would flush the closed pipe and complain again
        return 1
    except (ValueError, OSError) as error:
        print(f"replication {options.command}: error: {error}", file=sys.stderr)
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
    verify.set_defaults(handler=_verify)
    verify.add_argument("--json", action="store_true", help="print every check as JSON")
    verify.add_argument("--refit", action="store_true", help="also recompute a few of the shipped results")

    inspect = commands.add_parser("inspect", help="show one fit or fold of the job-training study")
    inspect.set_defaults(handler=_inspect)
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
    return parser


def _run(arguments: list[str]) -> int:
    # A later --cores overrides this one, and --snakefile ends the list so that a target can follow.
    command = [sys.executable, "-m", "snakemake", "--cores", "all", "--snakefile", str(ROOT / "Snakefile")]
    with subprocess.Popen([*command, *arguments]) as snakemake:
        while True:
            try:
                return snakemake.wait()
            except KeyboardInterrupt:
                continue  # Snakemake got the signal too, and is stopping its jobs


def _verify(options: argparse.Namespace) -> int:
    from replication.cli.verify import verify

    return verify(options.results, options.json, options.refit)


def _inspect(options: argparse.Namespace) -> int:
    from replication.cli.inspect_fit import inspect_fit

    print(inspect_fit(options.results, options.fit, options.fold, options.against, options.rows))
    return 0
