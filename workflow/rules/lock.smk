from filelock import FileLock, Timeout

# In place of Snakemake's lock; see profiles/default/config.yaml.
RUN_LOCK = FileLock(".snakemake/run.lock", timeout=0, thread_local=False)


onstart:
    try:
        RUN_LOCK.acquire()
    except Timeout:
        raise WorkflowError("Another run is writing to this folder. Wait for it, or stop it.") from None
