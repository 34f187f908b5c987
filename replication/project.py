"""Where the Snakefile, the workflow and the data are: beside the package in a checkout, inside it in a wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent
DATA = ROOT / "data"
WORKFLOW = ROOT / "workflow"
DISTRIBUTION = "representation-multiplicity"
