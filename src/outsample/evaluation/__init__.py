"""Scores, the skill test and the verdict; and the same care for any model or function."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
