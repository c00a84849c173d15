"""From the config to the graph of jobs that the Snakefile serves."""
