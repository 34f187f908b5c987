"""Run every timing benchmark, one after the other. Peers that are not installed are shown as skipped.

python benchmarks/run_all.py [--randomforest-rscript PATH] [--grf-rscript PATH] [--intelex-python PATH]
"""

import argparse
import subprocess
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--randomforest-rscript", metavar="PATH", help="an Rscript with randomForest 4.6-14")
    parser.add_argument("--grf-rscript", metavar="PATH", help="an Rscript with grf and ranger")
    parser.add_argument("--intelex-python", metavar="PATH", help="a Python with scikit-learn-intelex")
    options = parser.parse_args()
    benchmarks = {
        ("interfaces.py",): {},
        ("paper_forest.py",): {"--rscript": options.randomforest_rscript},
        ("auto_dml.py",): {},
        ("forests.py",): {"--rscript": options.grf_rscript, "--intelex-python": options.intelex_python},
        ("forests_steps.py",): {"--rscript": options.grf_rscript},
        ("analysis.py",): {"--rscript": options.grf_rscript},
        ("panels.py",): {},
        ("scaling.py",): {},
    }
    for (script, *arguments), peers in benchmarks.items():
        print(f"\n## {script}\n", flush=True)
        paths = [f"{option}={path}" for option, path in peers.items() if path]
        subprocess.run([sys.executable, Path(__file__).with_name(script), *arguments, *paths], check=True)


if __name__ == "__main__":
    main()
