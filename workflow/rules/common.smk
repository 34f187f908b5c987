import json
import os
import sys
from pathlib import Path

# The package beside the Snakefile runs the jobs, whether or not it is the one installed.
sys.path.insert(0, workflow.basedir)

from replication.project import DATA, PACKAGE, ROOT
from replication.sources import source_digest
from replication.studies.settings import checked_config

os.environ.update(PYTHONPATH=os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")])))
ENVIRONMENT = str(ROOT / "environment.yml")

try:
    config.update(checked_config(config))
except ValueError as error:
    print(error, file=sys.stderr)
    sys.exit(2)


def stage(function):
    """The params for a call of one function of the package, given as `module:function`.

    Snakemake reruns a job whose params change, so `source` ties it to the code that it imports. `run` takes
    `threads` so that Snakemake does not track it: the interpreter's path is no reason to rerun.
    """
    target = f"replication.{function}"
    command = [sys.executable, "-P", "-m", "replication.cli.stage", target]
    return {"run": lambda wildcards, threads: command, "source": source_digest(target.partition(":")[0])}


def data_file(name):
    """Relative inside a checkout, so that moving the checkout reruns nothing."""
    path = DATA / name
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def table_files(stem, category):
    """A table as CSV, Markdown and LaTeX; the first joins `snakemake --report`."""
    listed = report(f"{stem}.csv", caption=f"../report/{Path(stem).name}.rst", category=category)
    return [listed, f"{stem}.md", f"{stem}.tex"]


def figure_file(path, category):
    return report(path, caption=f"../report/{Path(path).stem}.rst", category=category)


def replication_settings(simulation):
    """What a replication depends on, so that asking for more of them keeps the finished batches."""
    settings = {name: value for name, value in config[simulation].items() if name not in ("replications", "batch")}
    return json.dumps(settings, sort_keys=True)


def batch_files(wildcards):
    count, size = (config[wildcards.simulation][name] for name in ("replications", "batch"))
    spans = [f"{first}-{min(first + size - 1, count)}" for first in range(1, count + 1, size)]
    return [f"results/{wildcards.simulation}/batches/{span}.csv" for span in spans]
