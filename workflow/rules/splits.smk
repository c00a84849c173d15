# One job a split.
use rule list_images as choose_images with:
    output:
        made_by("choose_images"),


# One job a split.
use rule list_images as draw_trials with:
    output:
        made_by("draw_trials"),


localrules:
    choose_images,
    draw_trials,
