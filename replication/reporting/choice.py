"""How a treatment is read: as arms against a baseline, or as a dose. What is not clear is asked for."""

import shlex
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from replication.arrays import Floats
from replication.inputs.arms import MOST_ARMS, named_like_baselines
from replication.inputs.files.numbers import TRUTH
from replication.inputs.names import find_column
from replication.inputs.rows import RowDesign, finite_vector
from replication.inputs.table import Variables
from replication.reporting.request import Request

_MOST_UNASKED_ARMS = 5
"""With so few numbers, an effect for each costs little, and is right whether they are codes or amounts."""
_FEWEST_ARM_ROWS = 10
"""What the forests need by default."""
_PROPENSITY_ERRORS = 5
"""Standard errors between an arm's share and its stated chance, beyond which the chance is another arm's."""


class Treatment(NamedTuple):
    name: str
    values: Floats
    """The dose, or each row's place among the arms."""
    arms: list[str]
    """As the file spells them, with the baseline first. A dose has none."""
    numbered: bool
    reading: str

    @property
    def labels(self) -> list[str]:
        """The arms as a reader would know them."""
        return [f"{self.name} = {arm}" if self.numbered else arm for arm in self.arms]

    @property
    def contrasts(self) -> list[str]:
        """What each effect is an effect of."""
        if not self.arms:
            return [f"one more unit of {self.name}"]
        if self.arms == ["0", "1"]:
            return [self.name]
        return [f"{label} against {self.labels[0]}" for label in self.labels[1:]]

    @property
    def columns(self) -> Floats:
        """The dose, or an indicator for each arm but the baseline."""
        if not self.arms:
            return self.values[:, None]
        return 1.0 * (self.values[:, None] == np.arange(1, len(self.arms)))


def label_of(value: Any) -> str:
    return f"{value + 0:.15g}" if isinstance(value, float) else str(value)


def find_arm(given: str, arms: list[str], option: str) -> str:
    """In any letter case or spelling of a number, and with yes and no for the 1 and 0 that they were read as."""
    number = float(TRUTH.get(given.lower(), pd.to_numeric(given, errors="coerce")))
    alike = [arm for arm in arms if arm.casefold() in (given.strip().casefold(), label_of(number))]
    if given not in arms and len(alike) != 1:
        raise ValueError(f"{option} must be one of the arms {_listed(arms)}, got {given!r}")
    return given if given in arms else alike[0]


def _listed(arms: list[str]) -> str:
    return ", ".join(map(repr, arms[:MOST_ARMS])) + ", ..." * (len(arms) > MOST_ARMS)


def read_treatment(sample: Variables, name: str, request: Request) -> Treatment:
    levels, places = np.unique(sample.treatment, return_inverse=True)
    arms, numbered = [*map(label_of, sample.arms or levels.tolist())], sample.arms is None
    if request.dose and not numbered:
        raise ValueError(f"--dose needs numbers, but the treatment {name!r} holds {_listed(arms)}")
    if request.unit and len(arms) > 2:
        raise ValueError(
            f"difference in differences needs two arms, but {name!r} has {len(arms):,} values. Keep two with "
            "--drop-arm. For fixed effects, pass --cross-section, with the unit and the time as --strata"
        )
    if numbered and _is_dose(levels, name, request):
        reading = f"{name} has {len(levels):,} values, and is taken for a dose"
        return Treatment(name, sample.treatment, [], True, reading)
    _check_arms(arms, places, sample.covariates.index, name)
    if len(arms) > 2 and request.instrument:
        raise ValueError(
            f"an instrument cannot identify the effects of the {len(arms)} arms of {name!r}. Keep two with --drop-arm"
        )
    baseline = _baseline(sample, arms, name, request)
    ordered = [baseline, *(arm for arm in arms if arm != baseline)]
    reading = f"{name} has {len(arms)} arms, of which {baseline} is the baseline"
    if ordered == ["0", "1"]:
        reading = f"{name} is binary"
    elif numbered and len(arms) > 2 and request.baseline is None:
        reading += " (if its numbers are amounts, --dose gives the effect of one more unit)"
    return Treatment(name, 1.0 * pd.Index(ordered).get_indexer(arms)[places], ordered, numbered, reading)


def _is_dose(levels: Floats, name: str, request: Request) -> bool:
    if request.dose or request.baseline is not None or len(levels) == 2:
        return request.dose
    if request.instrument or len(levels) > MOST_ARMS:
        return True
    if len(levels) <= _MOST_UNASKED_ARMS and 0 in levels:
        return False
    if len(levels) > _MOST_UNASKED_ARMS and (levels % 1).any():
        return True
    raise ValueError(
        f"the treatment {name!r} holds {len(levels)} numbers from {levels[0]:g} to {levels[-1]:g}, which may be the "
        "codes of arms or the amounts of a dose. For each arm's effect, name the one to compare with, as in "
        f"--baseline {label_of(levels[0])}. For the effect of one more unit, pass --dose"
    )


def _check_arms(arms: list[str], places: Any, rows: pd.Index, name: str) -> None:
    if len(arms) == 1:
        raise ValueError(f"the treatment {name!r} is {arms[0]!r} in every row, so there is only one arm")
    if len(arms) > MOST_ARMS:
        raise ValueError(f"the treatment {name!r} has {len(arms):,} arms, and the limit is {MOST_ARMS}")
    sizes = np.bincount(places)
    if len(arms) > 2 and sizes[rarest := sizes.argmin()] < _FEWEST_ARM_ROWS:
        raise ValueError(
            f"the treatment {name!r} is {arms[rarest]!r} in only {sizes[rarest]} of {len(rows):,} rows, first in row "
            f"{rows[places == rarest][0]}, and an arm needs {_FEWEST_ARM_ROWS}. If that is mistyped, correct it. "
            f"Otherwise pass --drop-arm {shlex.quote(arms[rarest])}"
        )
    folded = pd.Index([" ".join(arm.casefold().split()) for arm in arms])
    if twins := [arm for arm, twin in zip(arms, folded.duplicated(False), strict=True) if twin and arm[1:]]:
        raise ValueError(
            f"the treatment {name!r} holds {_listed(twins)}, which differ only in case or spaces. Spell each arm in "
            "one way"
        )


def _baseline(sample: Variables, arms: list[str], name: str, request: Request) -> str:
    if request.baseline is not None:
        return find_arm(request.baseline, arms, "--baseline")
    if len(likely := named_like_baselines(arms)) == 1:
        return likely[0]
    # So that the user does not answer one question only to be refused for another reason.
    fixing = [
        f". Besides, {column!r} fixes the treatment. If it was assigned to those groups at random, pass --clusters "
        + shlex.quote(str(column))
        for column, values in sample.covariates.select_dtypes(exclude="number").items()
        if sample.clusters is None
        and pd.Series(sample.treatment, values.index).groupby(values).nunique().max() == 1
    ]
    raise ValueError(
        f"it is not clear which arm of {name!r} the effects should be measured against. Name one of "
        f"{_listed(arms)} with --baseline"
        + ", or pass --dose if they are amounts" * (sample.arms is None)
        + "".join(fixing[:1])
    )


def stated_chance(word: str) -> float | None:
    """A number such as 0.5 or 2/3. Anything else names a column."""
    try:
        return float(Fraction(word))
    except ValueError, ZeroDivisionError:
        return None


def propensity_columns(words: list[str]) -> list[str]:
    return [value for word in words if stated_chance(value := word.rpartition("=")[2]) is None]


def read_chances(request: Request, table: pd.DataFrame, assigned: Treatment, rows: RowDesign) -> Floats:
    """Rows by arms. `assigned` is the treatment or, if there is one, the instrument."""
    arms, chances, dropped = assigned.arms, {}, [arm.casefold() for arm in request.drop_arm]
    if not arms:
        raise ValueError(f"--propensity gives the chances of arms, but {assigned.name!r} has none")
    for word in request.propensity:
        arm, _, value = word.rpartition("=")
        if (number := stated_chance(value)) is None:
            column = table[find_column(table, value, "--propensity")]
        else:
            column = pd.Series(number, table.index)
        if arm in arms or arm.casefold() not in dropped:
            chance = finite_vector(column, f"the propensity {value!r}", len(table))
            if not ((chance >= 0) & (chance <= 1)).all():
                raise ValueError(f"--propensity must lie between 0 and 1, but {value} does not")
            chances[find_arm(arm, arms, "--propensity") if arm else arms[1]] = chance
    lacking, unnamed = [arm for arm in arms if arm not in chances], "=" not in request.propensity[-1]
    if (
        len(lacking) > 1
        or (unnamed and len(request.propensity) > 1)
        or (lacking and request.drop_arm and not unnamed)
    ):
        example = " ".join(shlex.quote(f"{arm}=1/{len(arms)}") for arm in arms)
        raise ValueError(f"--propensity needs a number or a column for each arm, as in {example}")
    rest = 1 - np.sum([*chances.values()], axis=0)
    found = np.column_stack([chances.get(arm, rest) for arm in arms])
    if (found < -1e-9).any() or not (request.drop_arm or np.allclose(found.sum(axis=1), 1, atol=0.02)):
        raise ValueError("the chances in --propensity must add up to one")
    found = found.clip(0) / np.maximum(found.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    for place, label in reversed([*enumerate(assigned.labels)]):
        got, due = (assigned.values == place)[rows.used], found[rows.used, place]
        gaps = got - due
        error = np.linalg.norm(np.bincount(rows.cluster, gaps - gaps.mean()))
        if abs(gaps.sum()) > _PROPENSITY_ERRORS * error:
            raise ValueError(
                f"--propensity gives {label!r} a mean chance of {due.mean():.2f}, but {got.mean():.0%} of the rows "
                "are in that arm"
            )
    return found
