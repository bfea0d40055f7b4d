"""Lognormal draws of a firm's revenue, and the returns that they imply."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
