# One job a feature and chunk of images, shared by all splits.
use rule list_images as extract with:
    output:
        made_by("extract"),


# One job a feature and split.
use rule list_images as learn_codebook with:
    output:
        made_by("learn_codebook"),


# One job a feature, split and chunk of images.
use rule list_images as assign_words with:
    output:
        made_by("assign_words"),
