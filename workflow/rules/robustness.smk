from replication.studies.robustness.scenarios import design_file, planned_cases, planned_seeds, scenarios

SCENARIOS = scenarios(config["robustness"])
CASE = "{scenario}/{sample}/spec{spec}"
ROBUSTNESS_CASES = planned_cases(config)
SUMMARY_FILES = ["fits.csv", "permutation_tests.csv", "defect.csv", "trimming.csv", "settings.json"]


wildcard_constraints:
    scenario="|".join(SCENARIOS),


use rule trim_sample as trim_converged with:
    output:
        rows="results/robustness/trimming/{sample}/trimming.csv",
        summary="results/robustness/trimming/{sample}/trimming.json",
    log:
        "logs/trim_converged/{sample}.log",
    params:
        **stage("studies.robustness.trimming:trim_converged"),


use rule build_dictionary as build_changed_dictionary with:
    input:
        **RAW_SAMPLE,
        trimming=branch(
            evaluate("{scenario} == 'trimming'"),
            then=rules.trim_converged.output.rows,
            otherwise=rules.trim_sample.output.rows,
        ),
    output:
        f"results/robustness/{CASE}/dictionary.csv",
    log:
        f"logs/build_changed_dictionary/{CASE}.log",
    params:
        **stage("studies.job_training.design:build_dictionary"),
        fold_seed=lambda wildcards: SCENARIOS[wildcards.scenario].fold_seed,


use rule certify_classes as certify_changed_classes with:
    input:
        rules.build_changed_dictionary.output,
    output:
        f"results/robustness/{CASE}/classes.json",
    log:
        f"logs/certify_changed_classes/{CASE}.log",


use rule fit_riesz as fit_changed_riesz with:
    input:
        rules.build_changed_dictionary.output,
    output:
        coefficients=f"results/robustness/{CASE}/riesz.csv",
        alpha=f"results/robustness/{CASE}/alpha.csv",
    log:
        f"logs/fit_changed_riesz/{CASE}.log",


# One job runs all of a case's fits: most take less time than starting a process does.
rule fit_scenario:
    input:
        dictionary=lambda w: design_file(SCENARIOS[w.scenario], w.sample, w.spec, "dictionary.csv"),
        classes=lambda w: design_file(SCENARIOS[w.scenario], w.sample, w.spec, "classes.json"),
    output:
        f"results/robustness/{CASE}/predictions.npz",
    log:
        f"logs/fit_scenario/{CASE}.log",
    params:
        **stage("studies.robustness.fits:fit_scenario"),
        learner=lambda w: SCENARIOS[w.scenario].learner,
        fits=lambda w: planned_seeds(SCENARIOS[w.scenario], w.sample, int(w.spec), config["seeds"][0]),
        trees=config["trees"],
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --dictionary {input.dictionary} --classes {input.classes} --learner {params.learner}"
        " --fits {params.fits} --trees {params.trees} --predictions {output} > {log} 2>&1"


rule summarise_robustness:
    input:
        FOLD_FILES,
        [f"results/robustness/{name}/{sample}/spec{spec}/predictions.npz" for name, sample, spec in ROBUSTNESS_CASES],
        [design_file(SCENARIOS[name], sample, spec, "alpha.csv") for name, sample, spec in ROBUSTNESS_CASES],
        expand(rules.trim_converged.output.summary, sample=config["samples"]),
        settings=rules.compare_fits.output.settings,
        treated=data_file("raw/nsw_treated.csv"),
        controls=data_file("raw/nsw_controls.csv"),
    output:
        expand("results/robustness/{name}", name=SUMMARY_FILES),
    log:
        "logs/summarise_robustness.log",
    params:
        **stage("studies.robustness.summaries:summarise"),
        **config["robustness"],
        folder=lambda wildcards, output: Path(output[0]).parent,
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --main-settings {input.settings} --treated {input.treated:q} --controls {input.controls:q}"
        " --seeds {params.seeds} --fold-splits {params.fold_splits} --folder {params.folder} > {log} 2>&1"


rule robustness:
    input:
        # The verifier checks the main study beside this one.
        rules.make_tables.output,
        fits="results/robustness/fits.csv",
        cns=data_file("published/cns_estimates.csv"),
    output:
        table=table_files("results/robustness/verdicts", "Robustness"),
        figure=figure_file("results/robustness/verdicts.png", "Robustness"),
    log:
        "logs/robustness.log",
    params:
        **stage("studies.robustness.report:write_outputs"),
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --fits {input.fits} --cns {input.cns:q} --table {output.table[0]} --figure {output.figure}"
        " > {log} 2>&1"
