wildcard_constraints:
    simulation="monte_carlo|theory",
    first=r"\d+",
    last=r"\d+",


rule simulate_monte_carlo:
    output:
        table="results/monte_carlo/batches/{first}-{last}.csv",
    log:
        "logs/simulate_monte_carlo/{first}-{last}.log",
    params:
        stage="monte_carlo.replications:run_batch",
        settings=lambda wildcards: replication_settings("monte_carlo"),
    run:
        call(rule, wildcards, input, output, params, threads, log)


use rule simulate_monte_carlo as simulate_theory with:
    output:
        table="results/theory/batches/{first}-{last}.csv",
    log:
        "logs/simulate_theory/{first}-{last}.log",
    params:
        stage="theory.replications:run_batch",
        settings=lambda wildcards: replication_settings("theory"),


rule collect_replications:
    input:
        batches=batch_files,
    output:
        table="results/{simulation}/replications.csv",
        record="results/{simulation}/settings.json",
    log:
        "logs/collect_replications/{simulation}.log",
    params:
        stage="simulations:collect",
        replications=lambda wildcards: config[wildcards.simulation]["replications"],
        settings=lambda wildcards: replication_settings(wildcards.simulation),
    run:
        call(rule, wildcards, input, output, params, threads, log)


rule monte_carlo:
    input:
        replications="results/monte_carlo/replications.csv",
        settings="results/monte_carlo/settings.json",
        published=data_file("published/monte_carlo.csv"),
    output:
        table1=table_files("results/monte_carlo/table1", "Monte Carlo"),
        table2=table_files("results/monte_carlo/table2", "Monte Carlo"),
        remedies=table_files("results/monte_carlo/remedies", "Monte Carlo"),
        disagreement=figure_files("results/monte_carlo/disagreement", "Monte Carlo"),
        losses=figure_files("results/monte_carlo/losses", "Monte Carlo"),
    log:
        "logs/monte_carlo.log",
    params:
        stage="monte_carlo.report:write_outputs",
    run:
        call(rule, wildcards, input, output, params, threads, log)


rule theory:
    input:
        replications="results/theory/replications.csv",
        settings="results/theory/settings.json",
    output:
        table=table_files("results/theory/recovery", "Theorem 1"),
        figure=figure_files("results/theory/regimes", "Theorem 1"),
    log:
        "logs/theory.log",
    params:
        stage="theory.report:write_outputs",
    run:
        call(rule, wildcards, input, output, params, threads, log)
