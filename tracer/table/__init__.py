"""The dry-run table: steps grouped into rows, put into words, beside the watched variables."""

from tracer.table.cells import Cell
from tracer.table.grouping import Detail
from tracer.table.moment import Moment
from tracer.table.table import DETAILS, Row, Table

__all__ = ["DETAILS", "Cell", "Detail", "Moment", "Row", "Table"]
