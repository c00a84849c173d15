# One job a kernel family, split and block of rows.
use rule list_images as build_kernels with:
    output:
        made_by("build_kernels"),
