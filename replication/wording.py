"""Numbers and names as they are shown to readers."""

import math


def significant(value: float, digits: int) -> str:
    """At least `digits` significant digits, with no exponent: 0.040, 7.7 or 1,278."""
    magnitude = math.floor(math.log10(abs(value))) if value and math.isfinite(value) else 0
    return f"{value:,.{max(digits - 1 - magnitude, 0)}f}"


def printable(name: str) -> str:
    """A column's name with control characters spelled out, so that it cannot steer a terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in name)


def as_written(value: object) -> str:
    """Any value as text, and a date without its time if that is midnight."""
    return str(value).removesuffix(" 00:00:00")
