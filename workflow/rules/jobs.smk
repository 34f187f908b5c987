"""How every rule runs its function, when it reruns, and how a run starts, stops and ends."""

import math
import signal

from filelock import FileLock, Timeout
from snakemake_interface_storage_plugins.io import Mtime

from replication.studies.console import show_only_progress_and_errors
from replication.studies.jobs import claim_folder, run_job, stop_when_superseded
from replication.studies.provenance import first_change, record_path
lazy from replication.studies.report import headline

# In place of Snakemake's lock; see profiles/default/config.yaml.
RUN_LOCK = FileLock(".snakemake/run.lock", timeout=0, thread_local=False)
RUN_CLAIM = Path(".snakemake/run.id")
EXPLAINED = set()

stop_when_superseded(RUN_CLAIM)


def call(rule, wildcards, input, output, params, threads, log):
    """Run the function that `params.stage` names, on the job's named files, params and wildcards."""
    settings = dict(wildcards.items()) | dict(params.items())
    stage = settings.pop("stage")
    arguments = settings | dict(input.items()) | dict(output.items()) | {"threads": threads, "results": RESULTS}
    inputs, outputs = list(map(Path, input)), list(map(Path, output))
    run_job(rule, stage, arguments, settings, inputs, outputs, RESULTS, Path(log[0]))


def explain(rule_name, change):
    """One line for each rule and field, since a rule's jobs mostly share their reason."""
    if workflow.is_main_process and (rule_name, change.field) not in EXPLAINED:
        EXPLAINED.add((rule_name, change.field))
        logger.info(f"Out of date: {rule_name} ({change.field}): {change.detail}")


def rerun_unless_current(watched):
    """Force each job of the rule whose provenance record does not fit, even if `.snakemake/` is gone.

    Snakemake calls an input function once for each job that a target needs, so the check poses as one.
    """

    def check(wildcards):
        params = {name: value(wildcards) if callable(value) else value for name, value in watched.params.items()}
        outputs = [output.apply_wildcards(wildcards) for output in watched.output]
        stage = params.pop("stage")
        paths = list(map(Path, outputs))
        change = first_change(stage, dict(wildcards.items()) | params, paths, RESULTS)
        if change:
            workflow.dag.forcefiles.update(outputs)
            if any(path.exists() for path in [*paths, record_path(paths[0])]):
                explain(watched.name, change)
        elif workflow.executor_plugin:  # not for --summary, which prints the dates
            # The record has compared the contents, so no input may count as newer than these files.
            workflow.iocache.mtime.update(dict.fromkeys(outputs, Mtime(local=math.inf)))
        return []

    watched.set_input(check)


onstart:
    if workflow.touch:
        raise WorkflowError(
            "--touch does not apply here, and nothing was changed. A job reruns when its provenance record no longer "
            "holds, whatever the dates of its files."
        )
    try:
        RUN_LOCK.acquire()
    except Timeout:
        raise WorkflowError("Another run is writing to this folder. Wait for it, or stop it.") from None
    claim_folder(RUN_CLAIM)
    if workflow.local_exec:
        # Snakemake would wait for the running jobs. Their writes are atomic, so they can end at once.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.SIG_DFL)
    if not (workflow.output_settings.verbose or workflow.output_settings.printshellcmds):
        logger.info(f"Each job is listed in {', '.join(log)}. Add -p to list them here.")
        show_only_progress_and_errors(logger)


onsuccess:
    if any(job.rule.name == "write_report" for job in workflow.dag.jobs):
        print("", *headline(RESULTS), f"The report is {(RESULTS / 'report.html').absolute()}", sep="\n")
