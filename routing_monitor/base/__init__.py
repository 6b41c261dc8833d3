"""Errors, digests, atomic writes and random streams."""
