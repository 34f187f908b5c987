"""The job-training study: Tables 3 and 4."""
