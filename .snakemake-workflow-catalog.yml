usage:
  mandatory-flags:
    desc: >-
      Install the package first (`pip install .` in a clone), since the Snakefile imports it.
      With no target the synthetic demo runs; `reproduce` runs the papers' experiments.
    flags: reproduce
  software-stack-deployment:
    conda: true
    singularity: false
    singularity+conda: false
  report: true
