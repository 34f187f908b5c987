from snakemake.utils import min_version

min_version("9.27")


configfile: f"{workflow.basedir}/workflow/config.yaml"


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/jobs.smk"
include: "workflow/rules/job_training.smk"
include: "workflow/rules/simulations.smk"
include: "workflow/rules/robustness.smk"
include: "workflow/rules/report.smk"


for each in workflow.rules:
    if "stage" in each.params.keys():
        rerun_unless_current(each)


rule all:
    default_target: True
    input:
        "results/report.html",
