import pytest

from replication.rcompat.generator import r_generator, r_permutation
from tests.rcompat.plain_forest import uniform


def test_uniforms_are_rs():
    generator = r_generator(1)
    assert [uniform(generator), uniform(generator)] == pytest.approx(
        [0.2655086631421, 0.3721238996368], abs=1e-13
    )


def test_a_permutation_is_rs():
    assert r_permutation(10, r_generator(1)).tolist() == [8, 3, 6, 0, 1, 4, 2, 9, 5, 7]
