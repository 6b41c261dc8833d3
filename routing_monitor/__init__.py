"""Pre-registered, verifiable studies of what Mixture-of-Experts routing reveals about backdoors."""

__version__ = "0.1.0"
