"""What a run shows on the screen. Snakemake's log keeps the rest."""

import logging

_PROGRESS_LINES = 20


class ProgressAndErrors(logging.Filter):
    """Passes Snakemake's warnings and errors, and its count of finished jobs at every twentieth of the run."""

    def filter(self, record: logging.LogRecord) -> bool:
        if getattr(record, "event", None) == "progress":
            done, total = vars(record)["done"], vars(record)["total"]
            return done * _PROGRESS_LINES // total > (done - 1) * _PROGRESS_LINES // total
        return record.levelno >= logging.WARNING


def show_only_progress_and_errors(logger: logging.Logger) -> None:
    """Snakemake's own --quiet would also hide a job's error, and would empty the log too."""
    for handler in logger.handlers:
        if isinstance(handler, logging.StreamHandler) and not isinstance(handler, logging.FileHandler):
            handler.addFilter(ProgressAndErrors())
