"""From files and frames to typed tables, and the cache of what was parsed."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
