"""Splits, metrics, selection and significance."""
