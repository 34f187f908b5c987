"""Run the shell commands on the replication's pages, as a reader would.

`.ci/run` calls this before it installs pytest, whose dependencies would hide one that we forgot to declare.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[2]
STUDY_PAGES = ["replication", "method", "monte-carlo", "theory", "robustness", "paper-forest"]
PAGES = ["README.md", "data/README.md", *(f"docs/{name}.md" for name in STUDY_PAGES)]
LIBRARY_PART = re.compile(r"^## On your own data.*", re.DOTALL | re.MULTILINE)
BLOCK = re.compile(r"^```sh\n(.*?)^```", re.DOTALL | re.MULTILINE)
INLINE = re.compile(r"`((?:snakemake|python|replication|cd) [^`]+)`")
# These install something, need Slurm or R, or need the results of a long study.
LEFT_OUT = re.compile(r"pip install|slurm|--rscript|^cp results/")
LONG = re.compile(r"^snakemake .*\b(monte_carlo|theory|robustness)\b")
MAIN_RUN = "snakemake --cores all"


def commands():
    for page in PAGES:
        text = LIBRARY_PART.sub("", (ROOT / page).read_text())
        for line in [*"".join(BLOCK.findall(text)).splitlines(), *INLINE.findall(text)]:
            command = line.partition("  #")[0].strip()
            if not LEFT_OUT.search(command):
                yield f"{command} --dry-run" if LONG.search(command) else command


def run(command, folder):
    print(command, flush=True)
    environment = os.environ | {"PYTHONPATH": str(folder)}
    done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}The command failed: {command}")


def main():
    with TemporaryDirectory() as temporary:
        finished = Path(temporary, "finished")
        shutil.copytree(ROOT, finished, ignore=shutil.ignore_patterns(".*", "results", "logs", "site"))
        run(MAIN_RUN, finished)
        for command in dict.fromkeys(commands()):
            copy = shutil.copytree(finished, Path(temporary, "copy"))  # some commands change the results
            run(command, copy)
            shutil.rmtree(copy)


if __name__ == "__main__":
    main()
