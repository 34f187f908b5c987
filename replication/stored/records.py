"""Fitted state is made of records: named tuples that are stored as dictionaries, under a name that never changes.

A pickle therefore does not depend on where a record's class lives. A new field needs only a default.
"""

from collections.abc import Callable
from typing import Any, TypeVar

Record = TypeVar("Record", bound=type)
_NAMES: dict[type, str] = {}
_CLASSES: dict[str, type] = {}


def record(name: str) -> Callable[[Record], Record]:
    def register(kind: Record) -> Record:
        _NAMES[kind], _CLASSES[name] = name, kind
        return kind

    return register


def to_plain(value: Any) -> Any:
    if type(value) in _NAMES:
        return {"record": _NAMES[type(value)]} | {
            key: to_plain(item) for key, item in value._asdict().items()
        }
    return [to_plain(item) for item in value] if type(value) is list else value


def from_plain(value: Any) -> Any:
    if type(value) is dict and "record" in value:
        fields = {key: from_plain(item) for key, item in value.items() if key != "record"}
        return _CLASSES[value["record"]](**fields)
    return [from_plain(item) for item in value] if type(value) is list else value
