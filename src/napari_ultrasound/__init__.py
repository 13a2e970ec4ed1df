"""Super-resolution and sparse-array ultrasound. Names load on first use, so importing this is quick."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
