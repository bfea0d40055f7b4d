"""Does this signal survive out of sample, and how do I know I have not fooled myself?"""

import lazy_loader

from outsample._core.version import VERSION as __version__  # noqa: F401

# The public names are listed in __init__.pyi. They load on first use, so that importing and --help are instant.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
