from ._field import Firm, RevenueField, field_table, revenue_fields
from ._firms import firms_as_of, read_firms
from ._settings import Revenue

__all__ = ["Firm", "Revenue", "RevenueField", "field_table", "firms_as_of", "read_firms", "revenue_fields"]
