"""The DAG's configuration, checked against its schema."""

import re
from collections.abc import Mapping
from typing import Any

import yaml
from jsonschema import Draft202012Validator

from replication.project import WORKFLOW


def checked_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """The configuration with the schema's types, or a ValueError that names each bad value."""
    schema = yaml.safe_load((WORKFLOW / "config.schema.yaml").read_text())
    typed = _typed(dict(config), schema)
    problems = [
        f"{'.'.join(key for key in error.path if isinstance(key, str)) or 'config'}: {error.message}"
        for error in Draft202012Validator(schema).iter_errors(typed)
    ]
    if problems:
        raise ValueError("Bad configuration (see workflow/config.yaml).\n  " + "\n  ".join(problems))
    return typed


def _typed(value: Any, schema: Mapping[str, Any]) -> Any:
    """`--config` passes the members of a list as text, and users write `samples=nsw` for a list of one."""
    kind = schema.get("type")
    if kind == "object" and isinstance(value, dict):
        return {key: _typed(item, schema.get("properties", {}).get(key, {})) for key, item in value.items()}
    if kind == "array":
        return [_typed(item, schema["items"]) for item in (value if isinstance(value, list) else [value])]
    if kind == "integer" and re.fullmatch(r"-?\d+(\.0)?", str(value)):
        return int(float(value))
    return value
