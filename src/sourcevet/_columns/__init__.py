"""The one comparison of columns, for sources, periods and deliveries alike."""

from sourcevet._columns.compare import compare
from sourcevet._columns.faults import Fault, Faults
from sourcevet._columns.shares import Gap, Groups, others

__all__ = ["Fault", "Faults", "Gap", "Groups", "compare", "others"]
