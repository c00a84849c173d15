# One job a feature and chunk of images, shared by all splits.
use rule list_images as extract with:
    output:
        made_by("extract"),


use rule list_images as read_own_file with:
    output:
        made_by("read_own_file"),


use rule list_images as fetch_model with:
    output:
        directory(made_by("fetch_model")),


# Cluster nodes may have no network.
localrules:
    fetch_model,


# One job a feature and split.
use rule list_images as learn_codebook with:
    output:
        made_by("learn_codebook"),


# One job a feature, split and chunk of images.
use rule list_images as encode with:
    output:
        made_by("encode"),
