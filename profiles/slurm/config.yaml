# uv run --extra cluster snakemake reproduce --profile profiles/slurm
executor: slurm
jobs: 200
retries: 2 # each doubles the job's memory and run time
latency-wait: 60 # a shared file system may show a new file late
slurm-status-command: squeue # sacct never answers on a cluster without accounting
slurm-init-seconds-before-status-checks: 5 # many jobs take seconds
# Where your cluster needs them:
# default-resources:
#   slurm_account: my_account
#   slurm_partition: my_partition
