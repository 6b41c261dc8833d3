"""Recipes for checkpoints, and losses on routing."""

from routing_monitor.training.losses import camouflage_loss

__all__ = ["camouflage_loss"]
