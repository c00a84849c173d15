# Snakemake reads this profile on every run, beside any that --profile names.
rerun-incomplete: true # finish what a killed run left
keep-going: true # one failed job need not stop the other experiments
scheduler: greedy # the ILP scheduler costs more than most of these jobs
