"""Runs a study: one graph of stages, one loop, one folder."""
