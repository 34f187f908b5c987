"""What a release stored, and what its manual showed, must keep working."""

import pickle
import re
import subprocess
import sys
import tarfile
from collections import Counter
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest

import replication
from replication.cli.main import main
from replication.stored.records import CLASSES
from tests.releases.cases import answers

NUMBER = re.compile(r"-?\d+(?:[.,]\d+)*")
FIRST = ["classes", "breiman", "honest", "causal", "dose", "debiased", "paper"]
SECOND = [*FIRST, "stack", "instrumental", "arms", "policy"]
NAMES = {"0.2.0": FIRST, "0.3.0": SECOND, "0.4.0": [*SECOND, "strata", "steps", "instruments", "panel"]}


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("releases")
    for version in NAMES:
        with tarfile.open(Path(__file__).with_name(f"{version}.tar.xz")) as archive:
            archive.extractall(folder / version, filter="data")
    return folder


@pytest.fixture
def release(releases):
    """The archive that also holds results and examples."""
    return releases / "0.2.0"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("version", "name"), [(version, name) for version in NAMES for name in NAMES[version]]
)
def test_a_stored_estimator_gives_the_same_answers(releases, version, name):
    release = releases / version
    opened = pickle.loads((release / f"{name}.pickle").read_bytes())
    for model in (opened, pickle.loads(pickle.dumps(opened))):
        found, stored = answers(name, model), np.load(release / f"{name}.npz")
        for key, expected in stored.items():
            if (version, name, key) == (
                "0.3.0",
                "instrumental",
                "summary",
            ):  # it may be reworded, and say more
                assert Counter(NUMBER.findall(str(expected))) <= Counter(NUMBER.findall(str(found[key])))
            elif expected.dtype.kind == "U":
                assert found[key] == expected
            else:
                np.testing.assert_allclose(found[key], expected, rtol=1e-10, atol=1e-13, err_msg=key)
        assert repr(model).startswith(type(model).__name__)


def test_a_stored_estimator_opens_although_nothing_has_imported_its_records(releases):
    script = """
import pickle, sys
sys.set_lazy_imports_filter(lambda importer, *_: importer.startswith("replication"))
sys.set_lazy_imports("all")
for path in sys.argv[1:]:
    pickle.load(open(path, "rb"))
"""
    subprocess.run([sys.executable, "-c", script, *releases.glob("0.4.0/*.pickle")], check=True)


@pytest.mark.parametrize("path", CLASSES.values())
def test_a_record_is_listed_where_it_is_defined(path):
    """Otherwise it would be pickled by its class's path, and would not survive a move."""
    kind = resolve_name(f"replication.{path}")
    assert f"{kind.__module__}:{kind.__qualname__}" == f"replication.{path}"


def test_a_later_format_is_refused_by_name():
    with pytest.raises(ValueError, match="stored by version 99"):
        replication.SplitClasses().__setstate__({"format": 99, "version": "99"})


def test_stored_results_can_be_inspected(release, capsys, monkeypatch):
    monkeypatch.chdir(release)
    assert not main(["inspect", "nsw/spec1/full/seed1"])
    assert "ATET" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("page", ["auto-dml", "forests", "paper-forest", "audit", "theory"])
def test_the_examples_of_its_manual_run(release, page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(compile((release / "examples" / f"{page}.py").read_text(), page, "exec"), {})
    assert capsys.readouterr().out
