"""The kernelweave command."""
