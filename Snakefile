include: "workflow/Snakefile"


rule all:
    input:
        rules.demo.input,
    default_target: True
