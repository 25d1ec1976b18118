# A Snakemake profile for Slurm. It has not been tried on a cluster.
# It needs `pip install snakemake-executor-plugin-slurm`; fill in your account and partition.
executor: slurm
jobs: 64
latency-wait: 60
default-resources:
  slurm_account: my_lab
  slurm_partition: normal
  mem_mb: 1000
  runtime: 120
set-threads:
  code: 4
  seed: 8
  gather: 4
  decode: 4
set-resources:
  seed:
    mem_mb: 16000
  gather:
    mem_mb: 4000
