"""The software and platform that a run used."""

import platform
from importlib.metadata import version
from pathlib import Path

from replication.files import write_json

_LIBRARIES = (
    "numpy",
    "numba",
    "llvmlite",
    "pandas",
    "scipy",
    "scikit-learn",
    "statsmodels",
    "matplotlib",
    "snakemake",
)


def describe_environment() -> dict[str, str]:
    system = {"platform": f"{platform.system()} {platform.machine()}", "python": platform.python_version()}
    return system | {name: version(name) for name in _LIBRARIES}


def record_environment(record: Path) -> None:
    write_json(record, describe_environment())
