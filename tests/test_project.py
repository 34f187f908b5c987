import subprocess
import sys
import tomllib

import yaml

from replication.project import PACKAGE, ROOT
from replication.sources import imported_modules

LAYERS = [
    "compiled",
    "stored",
    "inputs",
    "classes",
    "rendering",
    "inference",
    "engine",
    "learners",
    "stack",
    "forest",
    "stack.estimator",
    "rcompat",
    "debiased",
    "panels",
    "policy",
    "plots",
    "reporting",
    "auditing",
    "studies",
    "cli",
    "__init__",  # the public names
]


def layer_of(module):
    """Its place in LAYERS, or -1 for a helper at the top of the package."""
    within = module.removeprefix("replication.") + "."
    return max((place for place, layer in enumerate(LAYERS) if within.startswith(f"{layer}.")), default=-1)


def test_imports_point_only_to_earlier_layers():
    modules = {
        ".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")
    }
    assert {layer_of(module) for module in modules} == set(range(-1, len(LAYERS)))
    assert [
        (module, name)
        for module, path in modules.items()
        for name in imported_modules(path)
        if layer_of(name) > layer_of(module)
    ] == []


def test_pip_and_conda_pin_the_same_versions():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    conda = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"][-1]["pip"]
    assert conda == [*extras["pinned"], "-e ."]


def test_every_file_asks_for_the_same_python():
    version = (ROOT / ".python-version").read_text().strip()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert project["project"]["requires-python"] == f">={version}"
    assert project["tool"]["mypy"]["python_version"] == version
    assert project["tool"]["ruff"]["target-version"] == f"py{version.replace('.', '')}"
    assert f"python={version}" in yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]


def test_the_command_starts_without_the_slow_libraries():
    script = "import sys, replication.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"matplotlib", "numba", "pandas", "sklearn", "snakemake"} & set(loaded.split())
