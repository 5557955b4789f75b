"""Prefect tasks, each around one call into the pipeline."""
