"""One job of the DAG: a call of one function, with a log and a record of its provenance.

Jobs are threads of Snakemake's own process. So they share its imports and compiled code, and cannot outlive it.
"""

import inspect
import logging
import os
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, get_args, get_origin

from threadpoolctl import threadpool_limits

from replication.files import write_text
from replication.studies import provenance

_LOG = logging.getLogger("replication")
_IMPORTING = threading.Lock()  # libraries with circular imports cannot be loaded by two threads at once
_RUN_VARIABLE = "REPLICATION_RUN"
_POLL_SECONDS = 0.1


def run_job(
    rule: str,
    stage: str,
    arguments: Mapping[str, Any],
    settings: dict[str, Any],
    inputs: list[Path],
    outputs: list[Path],
    results: Path,
    log: Path,
) -> None:
    """Call the stage's function with the arguments that it names, converted by its annotations."""
    with _IMPORTING:
        function = getattr(import_module(provenance.module_of(stage)), stage.partition(":")[2])
        threadpool_limits(1)  # BLAS rounds differently on more threads
    named = {
        name: _converted(arguments[name], parameter.annotation)
        for name, parameter in inspect.signature(function).parameters.items()
    }
    read = provenance.checksums(inputs, results)
    with _logging_to(log):
        _LOG.info("%s %s", stage, settings)
        started = time.perf_counter()
        function(**named)
        _LOG.info("done in %.1f s", time.perf_counter() - started)
    written = provenance.checksums(outputs, results)
    record = provenance.Record(stage, *provenance.software(stage), settings, read, written, rule)
    provenance.write_record(provenance.record_path(outputs[0]), record)


def _converted(value: Any, kind: Any) -> Any:
    if get_origin(kind) is list:
        return [_converted(item, get_args(kind)[0]) for item in value]
    return kind(value)


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    """Send this thread's messages, and its error if any, to a file."""
    handler, thread = logging.FileHandler(path, "w"), threading.get_ident()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    handler.addFilter(lambda message: message.thread == thread)
    _LOG.setLevel(logging.INFO)
    _LOG.propagate = False
    _LOG.addHandler(handler)
    try:
        yield
    except Exception as error:
        _LOG.error("error: %s", error)
        raise
    finally:
        _LOG.removeHandler(handler)
        handler.close()


def claim_folder(claim: Path) -> None:
    """Name this run in a file, and in the environment of any process that it starts."""
    os.environ[_RUN_VARIABLE] = uuid.uuid4().hex
    write_text(claim, os.environ[_RUN_VARIABLE])


def stop_when_superseded(claim: Path) -> None:
    """In a job with a process of its own, as on a cluster: end that process once another run claims the folder."""
    run = os.environ.get(_RUN_VARIABLE)
    if run is None:
        return

    def check() -> None:
        with suppress(OSError):
            if claim.read_text() != run:
                os._exit(1)  # an orderly failure would delete the newer run's outputs

    def watch() -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            check()

    check()
    threading.Thread(target=watch, daemon=True).start()
