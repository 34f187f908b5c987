import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

# The package's smallest kernel. Prints whether it came from the cache, and its result.
SCRIPT = """
import numpy as np
from replication.rcompat.growth import Trees
from replication.rcompat.routing import add_leaf_means
leaf, total = np.zeros(1, np.uint32), np.zeros(1, precision)
add_leaf_means(Trees(np.arange(2), leaf, leaf, np.full(1, 2.5), leaf > 0), np.zeros((1, 1)), total)
print(len(add_leaf_means.stats.cache_hits), total[0])
"""
COMPILED, CACHED = ["0", "2.5"], ["1", "2.5"]
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2048, 2048))"


def run(cache, *preamble):
    script = "\n".join(["precision = 'f8'", *preamble, SCRIPT])
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return subprocess.check_output([sys.executable, "-B", "-c", script], env=environment, text=True).split()


def test_a_damaged_compile_cache_is_rebuilt(tmp_path):
    def zero_the_middle(content):
        return content[: len(content) // 2] + bytes(64) + content[len(content) // 2 + 64 :]

    assert run(tmp_path) == COMPILED
    (path,) = tmp_path.rglob("*.nbc")
    for damage in (lambda _: b"", zero_the_middle):
        path.write_bytes(damage(path.read_bytes()))
        assert run(tmp_path) == COMPILED
    assert run(tmp_path) == CACHED


@pytest.mark.parametrize(
    "other",
    [
        "import numba; numba.__version__ += '.1'",
        "import llvmlite; llvmlite.__version__ += '.1'",
        "import os; os.environ['NUMBA_CPU_NAME'] = 'generic'",
        "precision = 'f4'",
    ],
    ids=["numba", "llvmlite", "processor", "types"],
)
def test_environments_share_no_code_even_after_a_failed_write(tmp_path, other):
    assert run(tmp_path) == COMPILED
    assert run(tmp_path, other, FULL_DISK) == COMPILED
    assert run(tmp_path, other) == COMPILED
    assert run(tmp_path) == CACHED
