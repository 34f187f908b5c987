wildcard_constraints:
    simulation="monte_carlo|theory",
    first=r"\d+",
    last=r"\d+",


rule simulate_monte_carlo:
    output:
        "results/monte_carlo/batches/{first}-{last}.csv",
    log:
        "logs/simulate_monte_carlo/{first}-{last}.log",
    params:
        **stage("studies.monte_carlo.replications:run_batch"),
        settings=lambda wildcards: replication_settings("monte_carlo"),
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --first {wildcards.first} --last {wildcards.last} --settings {params.settings:q}"
        " --threads {threads} --table {output} > {log} 2>&1"


use rule simulate_monte_carlo as simulate_theory with:
    output:
        "results/theory/batches/{first}-{last}.csv",
    log:
        "logs/simulate_theory/{first}-{last}.log",
    params:
        **stage("studies.theory.replications:run_batch"),
        settings=lambda wildcards: replication_settings("theory"),


rule collect_replications:
    input:
        batch_files,
    output:
        table="results/{simulation}/replications.csv",
        record="results/{simulation}/settings.json",
    log:
        "logs/collect_replications/{simulation}.log",
    params:
        **stage("studies.simulations:collect"),
        replications=lambda wildcards: config[wildcards.simulation]["replications"],
        settings=lambda wildcards: replication_settings(wildcards.simulation),
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --batches {input} --replications {params.replications} --settings {params.settings:q}"
        " --table {output.table} --record {output.record} > {log} 2>&1"


rule monte_carlo:
    input:
        replications="results/monte_carlo/replications.csv",
        settings="results/monte_carlo/settings.json",
    output:
        table1=table_files("results/monte_carlo/table1", "Monte Carlo"),
        table2=table_files("results/monte_carlo/table2", "Monte Carlo"),
        remedies=table_files("results/monte_carlo/remedies", "Monte Carlo"),
        disagreement=figure_file("results/monte_carlo/disagreement.png", "Monte Carlo"),
        losses=figure_file("results/monte_carlo/losses.png", "Monte Carlo"),
    log:
        "logs/monte_carlo.log",
    params:
        **stage("studies.monte_carlo.report:write_outputs"),
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --replications {input.replications}"
        " --tables {output.table1[0]} {output.table2[0]} {output.remedies[0]}"
        " --disagreement {output.disagreement} --losses {output.losses} > {log} 2>&1"


rule theory:
    input:
        replications="results/theory/replications.csv",
        settings="results/theory/settings.json",
    output:
        table=table_files("results/theory/recovery", "Theorem 1"),
        figure=figure_file("results/theory/regimes.png", "Theorem 1"),
    log:
        "logs/theory.log",
    params:
        **stage("studies.theory.report:write_outputs"),
    conda:
        ENVIRONMENT
    shell:
        "{params.run:q} --replications {input.replications} --table {output.table[0]} --figure {output.figure} > {log} 2>&1"
