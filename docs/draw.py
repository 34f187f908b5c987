"""Renew the studies' figures in these pages, after `snakemake --cores all`: python docs/draw.py"""

import shutil
from pathlib import Path

from replication.project import DATA
from replication.rendering.figures import as_png
from replication.studies.monte_carlo import report as monte_carlo
from replication.studies.theory import report as theory

FIGURES = Path(__file__).with_name("figures")

for name in ("atets", "sign_changes"):
    shutil.copy(Path("results", "figures", f"{name}.png"), FIGURES)
for study, folder, names in [
    (monte_carlo, "monte_carlo", ["disagreement", "losses"]),
    (theory, "theory", ["regimes"]),
]:
    exhibits = study.exhibits(DATA / folder)
    for name in names:
        (FIGURES / f"{name}.png").write_bytes(as_png(exhibits[DATA / folder / name]))
