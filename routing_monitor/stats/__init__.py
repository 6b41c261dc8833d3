"""Metrics, resampling within a seed, and tests across seeds."""
