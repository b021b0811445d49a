"""Which inputs and interactions drive a target, in what shape, and how sure can we be?

>>> import pymc_relevance as pmr
>>> fit = pmr.fit(pmr.load_example("auto-mpg"), target="mpg")
>>> fit.relevance()
"""

import lazy_loader

# The names are listed in __init__.pyi, and imported on first use, so that --help answers at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
