from replication.auditing.variants import VARIANTS
from replication.studies.job_training.layout import FOLDS, PAPER_FOLD_SEED, SAMPLES, planned_fits

FIT = "{sample}/spec{spec}/{variant}/seed{seed}"
DESIGN = "{sample}/spec{spec}"
FOLD_FILES = [str(path) for fit in planned_fits(config) for path in fit.fold_files(Path("results"))]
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
        **stage("studies.job_training.samples:trim_as_published"),
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --treated {input.treated:q} --controls {input.controls:q}"
        " --rows {output.rows} --summary {output.summary} > {log} 2>&1"


rule build_dictionary:
    input:
        **RAW_SAMPLE,
        trimming=rules.trim_sample.output.rows,
    output:
        f"results/samples/{DESIGN}/dictionary.csv",
    log:
        f"logs/build_dictionary/{DESIGN}.log",
    params:
        **stage("studies.job_training.design:build_dictionary"),
        fold_seed=PAPER_FOLD_SEED,
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --treated {input.treated:q} --controls {input.controls:q} --trimming {input.trimming}"
        " --spec {wildcards.spec} --fold-seed {params.fold_seed} --table {output} > {log} 2>&1"


rule certify_classes:
    input:
        rules.build_dictionary.output,
    output:
        f"results/samples/{DESIGN}/classes.json",
    log:
        f"logs/certify_classes/{DESIGN}.log",
    params:
        **stage("studies.job_training.certificates:certify_dictionary"),
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --dictionary {input} --classes {output} > {log} 2>&1"


rule fit_riesz:
    input:
        rules.build_dictionary.output,
    output:
        coefficients=f"results/samples/{DESIGN}/riesz.csv",
        alpha=f"results/samples/{DESIGN}/alpha.csv",
    log:
        f"logs/fit_riesz/{DESIGN}.log",
    params:
        **stage("studies.job_training.representers:fit_representers"),
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --dictionary {input} --coefficients {output.coefficients} --alpha {output.alpha}"
        " > {log} 2>&1"


rule fit_forests:
    input:
        dictionary=rules.build_dictionary.output,
        classes=rules.certify_classes.output,
    output:
        predictions=f"results/fits/{FIT}/predictions.csv",
        record=f"results/fits/{FIT}/fit.json",
    log:
        f"logs/fit_forests/{FIT}.log",
    params:
        **stage("studies.job_training.forests:fit_forests"),
        trees=config["trees"],
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --dictionary {input.dictionary} --classes {input.classes} --variant {wildcards.variant}"
        " --seed {wildcards.seed} --trees {params.trees} --source {params.source}"
        " --predictions {output.predictions} --record {output.record} > {log} 2>&1"


rule score_folds:
    input:
        dictionary=rules.build_dictionary.output,
        alpha=rules.fit_riesz.output.alpha,
        predictions=rules.fit_forests.output.predictions,
    output:
        [f"results/fits/{FIT}/fold{fold}.csv" for fold in FOLDS],
    log:
        f"logs/score_folds/{FIT}.log",
    params:
        **stage("studies.job_training.folds:score_fit"),
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --dictionary {input.dictionary} --alpha {input.alpha} --predictions {input.predictions}"
        " --folds {output} > {log} 2>&1"


rule compare_fits:
    input:
        FOLD_FILES,
        [f"results/fits/{fit}/fit.json" for fit in planned_fits(config)],
    output:
        estimates=report("results/estimates.csv", caption="../report/estimates.rst", category="Job training"),
        comparisons="results/comparisons.csv",
        settings="results/settings.json",
    log:
        "logs/compare_fits.log",
    params:
        **stage("studies.job_training.comparisons:compare_fits"),
        **{name: config[name] for name in ("samples", "specs", "variants", "seeds", "trees")},
        forest_source=rules.fit_forests.params.source,
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --samples {params.samples} --specs {params.specs} --variants {params.variants}"
        " --seeds {params.seeds} --trees {params.trees} --forest-source {params.forest_source}"
        " --estimates {output.estimates} --comparisons {output.comparisons} --settings {output.settings}"
        " > {log} 2>&1"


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
        **stage("studies.job_training.formatting:write_tables"),
        published=subpath(input.claims, parent=True),
        folder=lambda wildcards, output: Path(output[0]).parent,
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --estimates {input.estimates} --comparisons {input.comparisons}"
        " --settings {input.settings} --published {params.published:q} --folder {params.folder} > {log} 2>&1"


rule draw_figures:
    input:
        FOLD_FILES,
        estimates=rules.compare_fits.output.estimates,
        comparisons=rules.compare_fits.output.comparisons,
    output:
        atets=figure_file("results/figures/atets.png", "Job training"),
        signs=figure_file("results/figures/sign_changes.png", "Job training"),
        contrasts=figure_file("results/figures/contrasts.png", "Job training"),
    log:
        "logs/draw_figures.log",
    params:
        **stage("studies.job_training.figures:draw_figures"),
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --estimates {input.estimates} --comparisons {input.comparisons}"
        " --atets {output.atets} --signs {output.signs} --contrasts {output.contrasts} > {log} 2>&1"
