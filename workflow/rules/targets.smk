rule reproduce:
    """Every experiment whose data is there or is a small download."""
    input:
        lambda wildcards: reproducible_results(),


for experiment in PLAN.experiments:

    rule:
        name:
            experiment
        input:
            lambda wildcards, name=experiment: results_of(name),


rule stamp:
    """Marks a version of a job's code and data. A new stamp makes the job run again."""
    output:
        touch(PLAN.work / "stamps" / "{job}"),
    localrule: True
