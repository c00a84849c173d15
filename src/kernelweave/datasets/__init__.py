"""Files on disk -> image ids, paths and a label matrix."""

# Entries are imported on use, so a job loads, and reruns for, only the reader that it needs.
READERS = {
    "class_folders": "kernelweave.datasets.class_folders:ClassFolders",
    "label_table": "kernelweave.datasets.label_table:LabelTable",
    "imageclef": "kernelweave.datasets.imageclef:ImageClef",
    "mirflickr": "kernelweave.datasets.mirflickr:MirFlickr",
    "qrels": "kernelweave.datasets.qrels:Qrels",
    "corel": "kernelweave.datasets.corel:Corel",
}

# Each writes synthetic files that one of the readers reads.
GENERATORS = {
    "objects": "kernelweave.datasets.synthetic_objects:SyntheticObjects",
    "scenes": "kernelweave.datasets.synthetic_scenes:SyntheticScenes",
}
