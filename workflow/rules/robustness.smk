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
        stage="robustness.trimming:trim_converged",


use rule build_dictionary as build_changed_dictionary with:
    input:
        **RAW_SAMPLE,
        trimming=branch(
            evaluate("{scenario} == 'trimming'"),
            then=rules.trim_converged.output.rows,
            otherwise=rules.trim_sample.output.rows,
        ),
    output:
        table=f"results/robustness/{CASE}/dictionary.csv",
    log:
        f"logs/build_changed_dictionary/{CASE}.log",
    params:
        stage="job_training.design:build_dictionary",
        fold_seed=lambda wildcards: SCENARIOS[wildcards.scenario].fold_seed,


use rule certify_classes as certify_changed_classes with:
    input:
        dictionary=rules.build_changed_dictionary.output.table,
    output:
        classes=f"results/robustness/{CASE}/classes.json",
    log:
        f"logs/certify_changed_classes/{CASE}.log",


use rule fit_riesz as fit_changed_riesz with:
    input:
        dictionary=rules.build_changed_dictionary.output.table,
    output:
        alpha=f"results/robustness/{CASE}/alpha.csv",
        coefficients=f"results/robustness/{CASE}/riesz.csv",
    log:
        f"logs/fit_changed_riesz/{CASE}.log",


# One job runs all of a case's fits.
rule fit_scenario:
    input:
        dictionary=lambda w: design_file(SCENARIOS[w.scenario], w.sample, w.spec, "dictionary.csv"),
        classes=lambda w: design_file(SCENARIOS[w.scenario], w.sample, w.spec, "classes.json"),
    output:
        predictions=f"results/robustness/{CASE}/predictions.npz",
    log:
        f"logs/fit_scenario/{CASE}.log",
    params:
        stage="robustness.fits:fit_scenario",
        learner=lambda w: SCENARIOS[w.scenario].learner,
        without_coarsenings=lambda w: SCENARIOS[w.scenario].without_coarsenings,
        fits=lambda w: planned_seeds(SCENARIOS[w.scenario], w.sample, int(w.spec), config["seeds"][0]),
        trees=config["trees"],
    run:
        call(rule, wildcards, input, output, params, threads, log)


rule summarise_robustness:
    input:
        FOLD_FILES,
        [f"results/robustness/{name}/{sample}/spec{spec}/predictions.npz" for name, sample, spec in ROBUSTNESS_CASES],
        [design_file(SCENARIOS[name], sample, spec, "alpha.csv") for name, sample, spec in ROBUSTNESS_CASES],
        expand(rules.trim_converged.output, sample=config["samples"]),
        main_settings=rules.compare_fits.output.settings,
        treated=data_file("raw/nsw_treated.csv"),
        controls=data_file("raw/nsw_controls.csv"),
    output:
        expand("results/robustness/{name}", name=SUMMARY_FILES),
    log:
        "logs/summarise_robustness.log",
    params:
        stage="robustness.summaries:summarise",
        **config["robustness"],
    run:
        call(rule, wildcards, input, output, params, threads, log)


rule judge_robustness:
    input:
        fits="results/robustness/fits.csv",
        cns=data_file("published/cns_estimates.csv"),
    output:
        table=table_files("results/robustness/verdicts", "Robustness"),
        figure=figure_files("results/robustness/verdicts", "Robustness"),
    log:
        "logs/judge_robustness.log",
    params:
        stage="robustness.report:write_outputs",
    run:
        call(rule, wildcards, input, output, params, threads, log)


rule robustness:
    input:
        rules.judge_robustness.output,
        # The verifier checks the main study beside this one.
        "results/report.html",
