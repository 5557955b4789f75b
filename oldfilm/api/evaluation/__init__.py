"""Scoring a result by the papers' metrics."""
