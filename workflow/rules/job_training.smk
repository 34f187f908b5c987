from replication.auditing.variants import VARIANTS
from replication.studies.job_training.layout import FOLDS, PAPER_FOLD_SEED, SAMPLES, planned_fits

FIT = "{sample}/spec{spec}/{variant}/seed{seed}"
DESIGN = "{sample}/spec{spec}"
FOLD_FILES = [path.as_posix() for fit in planned_fits(config) for path in fit.fold_files(RESULTS)]
RAW_SAMPLE = {"treated": data_file("raw/nsw_treated.csv"), "controls": data_file("raw/{sample}_controls.csv")}


wildcard_constraints:
    sample="|".join(SAMPLES),
    spec="[123]",
    variant="|".join(VARIANTS),
    seed=r"\d+",


rule trim_sample:
    input:
        **RAW_SAMPLE,
    output:
        rows="results/samples/{sample}/trimming.csv",
        summary="results/samples/{sample}/trimming.json",
    log:
        "logs/trim_sample/{sample}.log",
    params:
        stage="job_training.samples:trim_as_published",
    run:
        call(rule, wildcards, input, output, params, threads, log)


rule build_dictionary:
    input:
        **RAW_SAMPLE,
        trimming=rules.trim_sample.output.rows,
    output:
        table=f"results/samples/{DESIGN}/dictionary.csv",
    log:
        f"logs/build_dictionary/{DESIGN}.log",
    params:
        stage="job_training.design:build_dictionary",
        fold_seed=PAPER_FOLD_SEED,
    run:
        call(rule, wildcards, input, output, params, threads, log)


rule certify_classes:
    input:
        dictionary=rules.build_dictionary.output.table,
    output:
        classes=f"results/samples/{DESIGN}/classes.json",
    log:
        f"logs/certify_classes/{DESIGN}.log",
    params:
        stage="job_training.certificates:certify_dictionary",
    run:
        call(rule, wildcards, input, output, params, threads, log)


rule fit_riesz:
    input:
        dictionary=rules.build_dictionary.output.table,
    output:
        alpha=f"results/samples/{DESIGN}/alpha.csv",
        coefficients=f"results/samples/{DESIGN}/riesz.csv",
    log:
        f"logs/fit_riesz/{DESIGN}.log",
    params:
        stage="job_training.representers:fit_representers",
    run:
        call(rule, wildcards, input, output, params, threads, log)


rule fit_forests:
    input:
        dictionary=rules.build_dictionary.output.table,
        classes=rules.certify_classes.output.classes,
    output:
        predictions=f"results/fits/{FIT}/predictions.csv",
        record=f"results/fits/{FIT}/fit.json",
    log:
        f"logs/fit_forests/{FIT}.log",
    params:
        stage="job_training.forests:fit_forests",
        trees=config["trees"],
    run:
        call(rule, wildcards, input, output, params, threads, log)


rule score_folds:
    input:
        dictionary=rules.build_dictionary.output.table,
        alpha=rules.fit_riesz.output.alpha,
        predictions=rules.fit_forests.output.predictions,
    output:
        folds=[f"results/fits/{FIT}/fold{fold}.csv" for fold in FOLDS],
    log:
        f"logs/score_folds/{FIT}.log",
    params:
        stage="job_training.folds:score_fit",
    run:
        call(rule, wildcards, input, output, params, threads, log)


rule compare_fits:
    input:
        FOLD_FILES,
        [f"results/fits/{fit}/{name}" for fit in planned_fits(config) for name in ("predictions.csv", "fit.json")],
    output:
        estimates=report("results/estimates.csv", caption="../report/estimates.rst", category="Job training"),
        comparisons="results/comparisons.csv",
        settings="results/settings.json",
    log:
        "logs/compare_fits.log",
    params:
        stage="job_training.comparisons:compare_fits",
        **{name: config[name] for name in ("samples", "specs", "variants", "seeds", "trees")},
    run:
        call(rule, wildcards, input, output, params, threads, log)


rule make_tables:
    input:
        **rules.compare_fits.output,
        claims=data_file("published/claims.csv"),
        cns=data_file("published/cns_estimates.csv"),
    output:
        table3=table_files("results/tables/table3", "Job training"),
        table4=table_files("results/tables/table4", "Job training"),
        claims=table_files("results/tables/claims", "Job training"),
    log:
        "logs/make_tables.log",
    params:
        stage="job_training.formatting:write_tables",
    run:
        call(rule, wildcards, input, output, params, threads, log)


rule draw_figures:
    input:
        FOLD_FILES,
        estimates=rules.compare_fits.output.estimates,
        comparisons=rules.compare_fits.output.comparisons,
    output:
        atets=figure_files("results/figures/atets", "Job training"),
        signs=figure_files("results/figures/sign_changes", "Job training"),
        contrasts=figure_files("results/figures/contrasts", "Job training"),
    log:
        "logs/draw_figures.log",
    params:
        stage="job_training.figures:draw_figures",
    run:
        call(rule, wildcards, input, output, params, threads, log)
