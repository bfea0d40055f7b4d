"""The usual names of the columns that many layouts share, most telling first."""

ASSET = ("asset", "permno", "ticker", "symbol", "tic", "id", "asset_id", "stock", "security_id")
DATE = ("date", "dates", "datetime", "timestamp", "eom", "yyyymm", "month", "day", "trade_date", "time")
FIRM = ("gvkey", "cik", "cusip", "isin", "sedol", "permco", "lpermno", "lpermco")
KNOWN = (
    *("known", "known_date", "filed", "filing_date", "date_filed", "available", "available_date"),
    *("datekey", "rdq", "anndats", "announced", "announcement_date", "published", "as_of"),
    *("public_date", "filling_date", "accepted_date"),
)
PERIOD = ("period_end", "datadate", "reportperiod", "fiscal_period_end", "fiscal_date_ending")
SECTOR = ("sector", "gics_sector", "gsector", "industry", "ff49", "ff48", "ff12", "sic2")
START = ("start", "start_date", "from", "from_date", "begin", "mbrstartdt", "added", "date_added")
END = ("end", "end_date", "to", "to_date", "thru", "ending", "mbrenddt", "removed", "date_removed")
RETURN_OR_CLOSE = (
    *("ret", "return", "returns", "total_return"),
    *("adj_close", "adjusted_close", "closeadj", "adjusted", "adj_price", "close"),
)
