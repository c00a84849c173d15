# The other rules inherit all but their outputs from this one.
rule list_images:
    input:
        job_inputs,
    output:
        made_by("list_images"),
    log:
        text=PLAN.work / "logs" / "{job}.log",
        usage=PLAN.work / usage_file("{job}"),
    conda:
        "../../envs/kernelweave.yaml"
    threads: job_threads
    resources:
        mem_mb=job_memory,
        runtime=job_minutes,
    params:
        order=job_order,
    message:
        "{wildcards.job}"
    shell:
        '"$KERNELWEAVE_PYTHON" "$KERNELWEAVE_STEP" {log.usage:q} {threads} '
        "<<< {params.order:q} 2>&1 | tee {log.text:q}"


use rule list_images as read_labels with:
    output:
        made_by("read_labels"),


use rule list_images as generate with:
    output:
        directory(made_by("generate")),


use rule list_images as fetch with:
    output:
        directory(made_by("fetch")),


# Cluster nodes may have no network, and the other two take less time than a submission.
localrules:
    fetch,
    generate,
    read_labels,
