import gc

import numba
import pytest
from numba.core.types.functions import BaseFunction

from replication.compiled.jit import inlined, step

NUMBAS_OWN = BaseFunction.get_call_type


@step
def doubled(number):
    return 2 * number


@inlined
def tripled(number):
    return doubled(number) + number


@step
def sevenfold(number):
    return doubled(doubled(number)) + tripled(number)


@step
def untypable(number):
    return number + "text"


def test_a_function_that_is_called_along_two_paths_is_linked():
    assert numba.njit(lambda number: sevenfold(number))(3) == 21


def test_numba_and_the_collector_are_restored_after_a_failure():
    with pytest.raises(numba.TypingError):
        numba.njit(lambda number: untypable(number))(3)
    assert gc.isenabled()
    assert BaseFunction.get_call_type is NUMBAS_OWN
