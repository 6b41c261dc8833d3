"""The recorder, and traces collected with it."""

from routing_monitor.collection.recorder import Recorder, Routing
from routing_monitor.collection.stream import collect_switch_dataset

__all__ = ["Recorder", "Routing", "collect_switch_dataset"]
