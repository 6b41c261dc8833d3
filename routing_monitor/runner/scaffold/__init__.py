"""`study init`: a first study file, or a successor to one."""

from routing_monitor.runner.scaffold.create import init

__all__ = ["init"]
