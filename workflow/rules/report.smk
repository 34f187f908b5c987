from replication.studies.environment import describe_environment
from replication.studies.shipped import results_digest


rule record_environment:
    output:
        "results/environment.json",
    log:
        "logs/record_environment.log",
    params:
        **stage("studies.environment:record_environment"),
        versions=describe_environment(),
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --record {output} > {log} 2>&1"


rule write_report:
    input:
        rules.make_tables.output,
        rules.draw_figures.output,
        expand(rules.trim_sample.output.summary, sample=config["samples"]),
        settings=rules.compare_fits.output.settings,
        environment=rules.record_environment.output,
    output:
        "results/report.html",
    log:
        "logs/write_report.log",
    params:
        **stage("studies.report:write_report"),
        # Not inputs, or the default target could set off a long study.
        studies=[results_digest(study, Path("results"), DATA) for study in ("monte_carlo", "theory", "robustness")],
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --environment {input.environment} --report {output} > {log} 2>&1"
