import json
import sys
from pathlib import Path
from tempfile import TemporaryFile

# The package beside the Snakefile runs the jobs, whether or not it is the one installed.
sys.path.insert(0, workflow.basedir)

from replication.project import DATA
from replication.studies.settings import checked_config
from replication.studies.shipped import data_problems

RESULTS = Path("results")

try:
    config.update(checked_config(config))
except ValueError as error:
    print(error, file=sys.stderr)
    sys.exit(2)

try:
    Path(".snakemake").mkdir(exist_ok=True)
    TemporaryFile(dir=".snakemake").close()
except OSError as error:
    problem = f"Nothing was run, because Snakemake cannot write in {Path.cwd()} ({error.strerror})."
    print(problem, "Name another folder with --directory.", file=sys.stderr)
    sys.exit(2)

DATA_FILES = data_problems(DATA)
if altered := [f"data/{name} {problem}." for name, problem in DATA_FILES.items() if problem]:
    print("Nothing was run, because the data are not those of this package.", *altered, sep="\n  ", file=sys.stderr)
    sys.exit(2)


def data_file(name):
    """Relative inside a checkout, so that moving the checkout reruns nothing."""
    path = DATA / name
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def table_files(stem, category):
    """A table as CSV, Markdown and LaTeX; the first joins `snakemake --report`."""
    listed = report(f"{stem}.csv", caption=f"../report/{Path(stem).name}.rst", category=category)
    return [listed, f"{stem}.md", f"{stem}.tex"]


def figure_files(stem, category):
    """A figure as PNG and PDF; the first joins `snakemake --report`."""
    return [report(f"{stem}.png", caption=f"../report/{Path(stem).name}.rst", category=category), f"{stem}.pdf"]


def replication_settings(simulation):
    """What a replication depends on, so that asking for more of them keeps the finished batches."""
    settings = {name: value for name, value in config[simulation].items() if name not in ("replications", "batch")}
    return json.dumps(settings, sort_keys=True)


def batch_files(wildcards):
    count, size = (config[wildcards.simulation][name] for name in ("replications", "batch"))
    spans = [f"{first}-{min(first + size - 1, count)}" for first in range(1, count + 1, size)]
    return [f"results/{wildcards.simulation}/batches/{span}.csv" for span in spans]


def requested_studies(wildcards):
    """The report waits for the long studies that are targets too. It must not set off the others."""
    studies = {"monte_carlo": rules.monte_carlo, "theory": rules.theory, "robustness": rules.judge_robustness}
    return [file for name, study in studies.items() if name in workflow.dag_settings.targets for file in study.output]
