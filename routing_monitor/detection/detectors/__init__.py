"""One module for each detector, named as in the plan, with `fit(positives, negatives, seed)`."""
