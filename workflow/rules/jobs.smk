"""How every rule runs its function, when it reruns, and how a run starts, stops and ends."""

import signal

from filelock import FileLock, Timeout

from replication.studies.jobs import claim_folder, run_job, stop_when_superseded
from replication.studies.provenance import is_current

# In place of Snakemake's lock; see profiles/default/config.yaml.
RUN_LOCK = FileLock(".snakemake/run.lock", timeout=0, thread_local=False)
RUN_CLAIM = Path(".snakemake/run.id")

stop_when_superseded(RUN_CLAIM)


def call(wildcards, input, output, params, threads, log):
    """Run the function that `params.stage` names, on the job's named files, params and wildcards."""
    settings = dict(wildcards.items()) | dict(params.items())
    stage = settings.pop("stage")
    arguments = settings | dict(input.items()) | dict(output.items()) | {"threads": threads, "results": RESULTS}
    run_job(stage, arguments, settings, list(map(Path, input)), list(map(Path, output)), RESULTS, Path(log[0]))


def rerun_unless_current(watched):
    """Force each job of the rule whose provenance record does not fit, even if `.snakemake/` is gone.

    Snakemake calls an input function once for each job that a target needs, so the check poses as one.
    """

    def check(wildcards):
        params = {name: value(wildcards) if callable(value) else value for name, value in watched.params.items()}
        outputs = [output.apply_wildcards(wildcards) for output in watched.output]
        stage = params.pop("stage")
        if not is_current(stage, dict(wildcards.items()) | params, list(map(Path, outputs)), RESULTS):
            workflow.dag.forcefiles.update(outputs)
        return []

    watched.set_input(check)


onstart:
    try:
        RUN_LOCK.acquire()
    except Timeout:
        raise WorkflowError("Another run is writing to this folder. Wait for it, or stop it.") from None
    claim_folder(RUN_CLAIM)
    if workflow.local_exec:
        # Snakemake would wait for the running jobs. Their writes are atomic, so they can end at once.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.SIG_DFL)


onsuccess:
    if any(job.rule.name == "write_report" for job in workflow.dag.jobs):
        from replication.studies.report import headline

        print("", *headline(RESULTS), f"The report is {(RESULTS / 'report.html').absolute()}", sep="\n")
