# Snakemake reads this profile by itself, and looks for it only here, beside the Snakefile.

# The same command resumes a killed run. Snakemake's own lock would outlive the process and demand --unlock,
# so workflow/rules/lock.smk takes one that the operating system releases.
rerun-incomplete: true
nolock: true
show-failed-logs: true
# The default scheduler starts a solver for each job, which takes longer than many of these jobs.
scheduler: greedy
