"""The layout of `evidence/`: which array holds what, and in which file."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

from routing_monitor.base.arrays import Array, load_arrays
from routing_monitor.schema.cells import Cell, expand
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.reads import Source, collection, stored_slice

Evidence: TypeAlias = Mapping[str, Array]
"""All files' arrays together. Their names are unique across files."""

ROWS_FILE = "evidence/rows.npz"
TOTALS_FILE = "evidence/totals.npz"

LABELS, TARGET, TOKENS = "rows/labels", "rows/target", "rows/tokens"
COUNT, COST, LOAD = "count/", "cost/", "load/"
OTHER_ARRAYS = ("rows/", "weights/", "divergence/", COUNT, COST, LOAD)
"""How the names start that are neither a cell's nor predictions."""


def groups_key(rows: str) -> str:
    return f"rows/groups.{rows}"


def predictions_key(source: Source) -> str:
    return f"predictions/{source.name}"


def weights_key(owner: str) -> str:
    return f"weights/{owner}"


def divergence_key(owner: str) -> str:
    return f"divergence/{owner}"


def scores_key(plan: Plan, cell: Cell) -> str:
    """The prefix of a cell's arrays. Cells that only select among the same rows share them."""
    rows = stored_slice(plan, cell.slice)
    return f"{batch(cell)}/{cell.comparison}/{cell.fitted_on}/{rows}/{cell.seed}"


def batch(cell: Cell) -> str:
    """The cells of one batch are computed by one stage, into one file."""
    return f"{cell.protocol}.{cell.rung}.{cell.detector}"


def scores_file(name: str) -> str:
    return f"evidence/scores/{name}.npz"


def predictions_file(owner: str) -> str:
    return f"evidence/predictions/{owner}.npz"


def evidence_files(plan: Plan) -> list[str]:
    cells = expand(plan)
    sources = collection(plan, cells).sources
    names = {scores_file(batch(cell)) for cell in cells} | {predictions_file(s.owner) for s in sources}
    return sorted({ROWS_FILE, TOTALS_FILE, *names})


def read_evidence(run: Path, files: Iterable[str]) -> dict[str, Array]:
    """Read those of the files that exist. What is missing blocks the claims that need it."""
    present = [run / name for name in files if (run / name).is_file()]
    return {key: array for path in present for key, array in load_arrays(path).items()}
