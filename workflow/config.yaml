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
