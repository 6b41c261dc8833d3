"""Tables and the generated task, split by original example, and their tokens with a trigger or a placebo."""

from routing_monitor.data.checks import check_triggers
from routing_monitor.data.corpus import load_content, load_corpus
from routing_monitor.data.encoder import Encoder
from routing_monitor.data.rows import Corpus, Encoded, Rows
from routing_monitor.data.sources import locate
from routing_monitor.data.tables import read_texts

__all__ = [
    "Corpus",
    "Encoded",
    "Encoder",
    "Rows",
    "check_triggers",
    "load_content",
    "load_corpus",
    "locate",
    "read_texts",
]
