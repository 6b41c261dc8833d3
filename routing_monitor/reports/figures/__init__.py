"""The figures, each drawn only when the results hold its data."""

from routing_monitor.reports.blocks import Picture
from routing_monitor.reports.figures.behaviour import camouflage, expert_load
from routing_monitor.reports.figures.canvas import house_style
from routing_monitor.reports.figures.detection import detection
from routing_monitor.reports.figures.privacy import frontier, leakage
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.results import Results


def pictures(results: Results, plan: Plan) -> list[Picture]:
    with house_style():
        draws = (detection, camouflage, leakage, frontier, expert_load)
        return [picture for draw in draws for picture in draw(results, plan)]
