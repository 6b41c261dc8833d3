"""Verdicts: from a registration and its evidence to results. Nothing here reads or writes a file."""
