"""The count rungs. Every module here is searched for subclasses of `Counter`."""
