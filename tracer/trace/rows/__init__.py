"""The dry-run table: steps grouped into rows, put into words, beside the watched variables."""

from tracer.trace.rows.grouping import Detail
from tracer.trace.rows.table import DETAILS, Cell, Row, Table

__all__ = ["DETAILS", "Cell", "Detail", "Row", "Table"]
