"""Splits, metrics, selection and significance."""

# Entries are imported on use, so a job loads, and reruns for, only the protocol that it needs.
PROTOCOLS = {
    "holdout": "kernelweave.evaluation.holdout:Holdout",
    "cross_validation": "kernelweave.evaluation.cross_validation:CrossValidation",
    "topics": "kernelweave.evaluation.topics:Topics",
}
