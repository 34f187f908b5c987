"""Time what users wait for besides fitting: starting up, compiling, reading, certifying and auditing.

    python benchmarks/interfaces.py [NAME ...]

Each runs in a new process, whose peak memory is recorded. None of them has a peer.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

COMMAND = "from replication.cli.main import main; raise SystemExit(main({!r}.split()))"
SMALL_FIT = (
    "import numpy as np, replication; X = np.random.default_rng(0).random((500, 5)); "
    "replication.{}(n_estimators=100).fit(X, X[:, 0] + X[::-1, 0]{}).predict(X)"
)
AUDIT = "audit {}.csv --outcome y --treatment w --out out --quiet"
SIZES = {"rows10k": 10_000, "rows100k": 100_000, "rows1m": 1_000_000}
COIN = "X[::-1, 1] > 0.5"
FORESTS = {
    "PaperForest": "",
    "RegressionForest": "",
    "InstrumentalForest": f", X[::-1, 1] + X[::-1, 2] / 2 > 0.75, {COIN}",
    "MultiArmForest": ", (3 * X[::-1, 1]).astype(int)",
    "CausalForest": f", {COIN}",
}
# In order: each first fit starts with an empty cache of compiled code, and later tasks use what it left.
TASKS = {
    "--help": COMMAND.format("--help"),
    "import": "import replication",
    "import a forest": "from replication import CausalForest",
    **{f"first {name}": SMALL_FIT.format(name, arguments) for name, arguments in FORESTS.items()},
    "second CausalForest": SMALL_FIT.format("CausalForest", FORESTS["CausalForest"]),
    **{f"classes {name}": COMMAND.format(f"classes {name}.csv") for name in SIZES},
    **{f"audit {name}": COMMAND.format(AUDIT.format(name)) for name in list(SIZES)[1:2]},
}


def write_table(path: Path, rows: int) -> None:
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.normal(size=(rows, 5)).round(4), columns=list("abcde"))
    table = table.assign(age=generator.integers(20, 65, rows), region=generator.choice(list("nesw"), rows))
    table = table.assign(agesq=table["age"] ** 2, w=1 * (table["a"] > generator.logistic(size=rows)))
    table.assign(y=table["a"] + table["w"] * table["b"] + generator.normal(size=rows)).to_csv(
        path, index=False
    )


def measure(name: str, code: str, folder: Path) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak megabytes."""
    if name.startswith("first"):
        shutil.rmtree(folder / "cache", ignore_errors=True)
    # The kernel's own count for a child would include this process's memory at the fork.
    report = (
        "import atexit; atexit.register(lambda: open('peak', 'w').write(open('/proc/self/status').read())); "
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    start, before = time.perf_counter(), os.times()
    subprocess.run(
        [sys.executable, "-c", report + code], cwd=folder, env=environment, capture_output=True, check=True
    )
    seconds, after = time.perf_counter() - start, os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return seconds, cpu, int((folder / "peak").read_text().split("VmHWM:")[1].split()[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="run the tasks whose names contain one of these"
    )
    wanted = parser.parse_args().names or [""]
    tasks = {name: code for name, code in TASKS.items() if any(part in name for part in wanted)}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, rows in SIZES.items():
            if any(task.endswith(name) for task in tasks):
                write_table(folder / f"{name}.csv", rows)
        lines = [[name, *measure(name, code, folder)] for name, code in tasks.items()]
    print(
        tabulate(
            lines, ["task", "seconds", "CPU seconds", "peak MB"], "github", floatfmt=("", ".2f", ".2f", ".0f")
        )
    )


if __name__ == "__main__":
    main()
