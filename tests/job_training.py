"""The job-training data for tests, and a way to run the DAG."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

from replication.cli.main import main
from replication.project import DATA, ROOT
from replication.studies.job_training.design import make_design
from replication.studies.job_training.samples import read_sample
from replication.studies.provenance import checksum

CHECKPOINTS = Path(__file__).parent / "checkpoints"
TINY = ["--config", "samples=[nsw]", "specs=[1]", "variants=[full,reduced_fixed]", "seeds=[7,8]", "trees=20"]


def raw_files(sample):
    return DATA / "raw" / "nsw_treated.csv", DATA / "raw" / f"{sample}_controls.csv"


def published_folds(sample):
    return pd.read_csv(CHECKPOINTS / "folds.csv").query("sample == @sample")


def published_design(sample, spec):
    return make_design(read_sample(*raw_files(sample)), published_folds(sample)["row"].to_numpy(), spec)


def snakemake_command(*arguments, root=ROOT):
    return [
        sys.executable,
        "-m",
        "snakemake",
        "--cores",
        "2",
        "--snakefile",
        str(root / "Snakefile"),
        *arguments,
    ]


def snakemake(folder, *arguments, root=ROOT, check=True, env=None):
    """Everything that the run printed."""
    done = subprocess.run(
        snakemake_command(*arguments, root=root), cwd=folder, capture_output=True, text=True, env=env
    )
    assert (done.returncode == 0) == check, done.stdout + done.stderr
    return done.stdout + done.stderr


def copy_project(folder):
    for name in ("replication", "workflow", "profiles", "data"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("Snakefile", "verify_replication.py"):
        shutil.copy(ROOT / name, folder)
    return folder


def renew_checksums(data):
    files = sorted(data.glob("*/*"))
    lines = [f"{checksum(path)}  {path.relative_to(data).as_posix()}\n" for path in files]
    (data / "SHA256SUMS").write_text("".join(lines))


def run_command(capsys, results, *arguments):
    """The exit status of `replication`, and all that it printed."""
    status = main([*arguments, "--results", str(results)])
    printed = capsys.readouterr()
    return status, printed.out + printed.err
