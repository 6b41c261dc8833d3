"""The stages' functions. Each reads under `site.run`, and writes under `out` in the run folder's layout."""
