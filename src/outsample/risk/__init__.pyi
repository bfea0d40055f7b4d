from ._loadings import LoadingMethod, frozen_loadings
from ._residuals import Residuals, estimate_loadings, residualize
from ._volatility import Leftovers, Volatility, clustering, estimate_volatility

__all__ = [
    "Leftovers",
    "LoadingMethod",
    "Residuals",
    "Volatility",
    "clustering",
    "estimate_loadings",
    "estimate_volatility",
    "frozen_loadings",
    "residualize",
]
