# Snakemake reads this profile by itself, and looks for it only here, beside the Snakefile.

# The same command resumes a killed run. Snakemake's own lock would outlive the process and demand --unlock,
# so workflow/rules/jobs.smk takes one that the operating system releases.
rerun-incomplete: true
nolock: true
show-failed-logs: true
# Local jobs are threads of one process: they start at once, compile once, and cannot outlive the run.
force-use-threads: true
# The default scheduler starts a solver for each job, which takes longer than many of these jobs.
scheduler: greedy
