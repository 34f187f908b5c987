import tomllib

import pytest
import yaml

from replication.project import PACKAGE, ROOT
from replication.sources import imported_modules

LAYERS = ["classes", "forest", "rcompat", "debiased", "audit", "studies", "report", "cli"]


@pytest.mark.parametrize("layer", ["", *LAYERS])
def test_imports_point_only_to_earlier_layers(layer):
    later = set(LAYERS[LAYERS.index(layer) + 1 :] if layer else LAYERS)
    files = list((PACKAGE / layer).rglob("*.py") if layer else PACKAGE.glob("[!_]*.py"))
    assert files
    assert [
        (path, name) for path in files for name in imported_modules(path) if name.split(".")[1] in later
    ] == []


def test_pip_and_conda_pin_the_same_versions():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    conda = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"][-1]["pip"]
    assert conda == [*extras["pinned"], "-e ."]
