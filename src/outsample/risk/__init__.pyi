from ._loadings import frozen_loadings
from ._residuals import Residuals, residualize
from ._volatility import Volatility, clustering, estimate_volatility

__all__ = ["Residuals", "Volatility", "clustering", "estimate_volatility", "frozen_loadings", "residualize"]
