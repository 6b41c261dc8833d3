"""Privacy probes: what an auditor could learn about the prompts from a rung."""

from routing_monitor.privacy.attacks import attack
from routing_monitor.privacy.target import Target

__all__ = ["Target", "attack"]
