"""The job-training study with one thing changed at a time."""
