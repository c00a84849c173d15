# Settings of a whole run. README.md in this folder explains every key of every file here.
# Override them with --config KEY=VALUE, or with a file of your own: --configfile mine.yaml

data_dir: data # only ever read
results_dir: results
cache_dir: downloads # on a cluster, on the shared file system

seed: 0 # behind every split, codebook and synthetic image
splits: null # hold-out splits; null leaves each experiment its own number
alpha: 0.05 # level of the Wilcoxon tests
lp_backend: highs # or mosek, which needs the extra and a licence

unasked_download_mb: 1000 # `reproduce` starts no larger download
demo: [demo_per_sample, demo_colour] # the experiments of the default target
