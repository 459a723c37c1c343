"""Fast word vectors and text models, for English and Korean alike."""

import lazy_loader

from natmal.neural import fork_safety  # noqa: F401 (it must see every fork, also before first use)

__version__ = "0.1.0"

# __init__.pyi lists the public names. Each is imported on first use, so a query never loads Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
