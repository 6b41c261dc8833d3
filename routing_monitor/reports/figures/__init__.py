"""The figures, each drawn only when the results hold its data."""


def pictures(results, plan):
    return []
