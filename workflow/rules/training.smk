# One job a method, setting, kernel set and split, on the test or the validation trials.
use rule list_images as train with:
    output:
        made_by("train"),


# One job an experiment.
use rule list_images as score with:
    output:
        made_by("score"),
