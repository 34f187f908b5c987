import os
import subprocess
import sys

import pytest

# The package's smallest kernel. Prints whether it came from the cache, and its result.
SCRIPT = """
import numpy as np
from replication.rcompat.growth import Trees
from replication.rcompat.routing import add_leaf_means
leaf, total = np.zeros(1, np.uint32), np.zeros(1)
add_leaf_means(Trees(np.arange(2), leaf, leaf, np.full(1, 2.5), leaf > 0), np.zeros((1, 1)), total)
print(len(add_leaf_means.stats.cache_hits), total[0])
"""


@pytest.mark.slow
def test_a_damaged_compile_cache_is_rebuilt(tmp_path):
    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True).split()

    def zero_the_middle(content):
        return content[: len(content) // 2] + bytes(64) + content[len(content) // 2 + 64 :]

    assert run() == ["0", "2.5"]
    for pattern, damage in [("*.nbi", lambda _: b""), ("*.nbc", lambda _: b""), ("*.nbc", zero_the_middle)]:
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(damage(path.read_bytes()))
        assert run() == ["0", "2.5"]
    assert run() == ["1", "2.5"]
