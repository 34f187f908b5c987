from replication.sources import workflow_digest
from replication.studies.shipped import results_digests
from replication.studies.staleness import caveats


rule record_environment:
    input:
        made=[*rules.make_tables.output, *rules.draw_figures.output],
    output:
        environment="results/environment.json",
    log:
        "logs/record_environment.log",
    params:
        stage="provenance:record_environment",
    run:
        call(rule, wildcards, input, output, params, threads, log)


rule write_report:
    input:
        rules.record_environment.output,
        rules.make_tables.output,
        rules.draw_figures.output,
        expand(rules.trim_sample.output, sample=config["samples"]),
        rules.compare_fits.output,
        requested_studies,
        list(map(data_file, DATA_FILES)),
    output:
        "results/report.html",
    log:
        "logs/write_report.log",
    params:
        stage="report:write_report",
        workflow=workflow_digest(),
        # Functions, which Snakemake calls again once the jobs before this one have run.
        studies=lambda wildcards: results_digests(RESULTS, DATA),
        caveats=lambda wildcards: caveats(RESULTS),
    run:
        call(rule, wildcards, input, output, params, threads, log)
