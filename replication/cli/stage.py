"""Runs one stage of the DAG: `python -m replication.cli.stage MODULE:FUNCTION --name value ...`.

The options are the function's parameters, converted by their annotations.
"""

import argparse
import inspect
import logging
import sys
import time
from importlib import import_module
from typing import get_args, get_origin


def main(target: str, arguments: list[str]) -> None:
    module, name = target.split(":")
    function = getattr(import_module(module), name)
    parser = argparse.ArgumentParser(prog=target, description=function.__doc__)
    for parameter in inspect.signature(function).parameters.values():
        kind, is_list = parameter.annotation, get_origin(parameter.annotation) is list
        parser.add_argument(
            "--" + parameter.name.replace("_", "-"),
            type=get_args(kind)[0] if is_list else kind,
            nargs="*" if is_list else None,
            required=parameter.default is parameter.empty,
            default=parameter.default,
        )
    options = vars(parser.parse_args(arguments))
    logging.basicConfig(format="%(asctime)s %(message)s")
    log = logging.getLogger("replication")
    log.setLevel(logging.INFO)
    log.info("%s %s", target, " ".join(arguments))
    started = time.perf_counter()
    try:
        function(**options)
    except (ValueError, OSError) as error:
        sys.exit(f"error: {error}")
    log.info("done in %.1f s", time.perf_counter() - started)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
