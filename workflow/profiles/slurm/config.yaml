# snakemake --profile workflow/profiles/slurm monte_carlo
# docs/replication.md has the measurements behind these requests. They are for the default settings.
executor: slurm
jobs: 50
latency-wait: 30

default-resources:
  mem_mb: 1000
  runtime: 10  # minutes
  # slurm_account: my-account
  # slurm_partition: my-partition

set-resources:
  simulate_monte_carlo:
    mem_mb: 2500
    runtime: 20
  simulate_theory:
    mem_mb: 3000
    runtime: 20
  fit_scenario:
    runtime: 40
  trim_converged:
    mem_mb: 1500
