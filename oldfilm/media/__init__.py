"""Scans in, deliverables out: video, frame sequences and sound."""

import lazy_loader

# Names load on first use, so that `describe` starts without pydantic or the writers.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
