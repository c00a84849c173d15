"""Histograms -> kernel blocks; normalisation."""

# Entries are imported on use, so a job loads, and reruns for, only the family that it needs.
FAMILIES = {
    "spatial_pyramid": "kernelweave.kernels.spatial_pyramid:SpatialPyramid",
    "proximity": "kernelweave.kernels.proximity:ProximityDistribution",
    "bag_of_words": "kernelweave.kernels.bag_of_words:BagOfWords",
    "phocol": "kernelweave.kernels.phocol:Phocol",
}
