from ._field import Firm, RevenueField, field_table, firms_as_of, revenue_fields
from ._firms import read_firms
from ._settings import Revenue

__all__ = ["Firm", "Revenue", "RevenueField", "field_table", "firms_as_of", "read_firms", "revenue_fields"]
