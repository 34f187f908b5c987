# The paper's settings. Override any of them on the command line:
#   snakemake --cores all --config samples=[nsw] seeds=[7,8] trees=200

# Comparison groups for the NSW treated.
samples: [nsw, psid, cps]
# Covariate specifications. The paper uses 1 and 2; 3 has 171 covariates.
specs: [1, 2]
variants: [full, reduced_default, reduced_fixed, canonical_full, canonical_reduced]
# R's seeds. `full` runs at each, and the other variants at the first, the reference seed.
seeds: [1, 2, 3, 4, 5]
# Trees for each of the five folds.
trees: 1000

# snakemake --cores all monte_carlo. Override one value with --config 'monte_carlo={replications: 10}'.
monte_carlo:
  replications: 100
  # Replications in each job. Results do not depend on it.
  batch: 4
  # The paper's p. The seed benchmark and class sampling run at the largest.
  dimensions: [40, 100, 250, 500]
  training: 3000
  evaluation: 30000
  trees: 2000
  seed: 2026

# snakemake --cores all theory
theory:
  replications: 6
  batch: 2
  # Copies of the repeated covariate.
  multiplicities: [1, 2, 4, 8, 16, 32, 64, 128, 256, 1024, 4096, 16384]
  training: 2000
  evaluation: 1000
  trees: 400
  seed: 2026

# The `robustness` target, which also uses the settings above.
robustness:
  # Seeds for each variant of the corrected forest.
  seeds: 20
  # Fold splits besides the paper's.
  fold_splits: 10
