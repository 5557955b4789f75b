"""Scans in, deliverables out: video, frame sequences and sound."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oldfilm.media.exports import check_export as check_export
    from oldfilm.media.exports import export as export
    from oldfilm.media.h264 import write_viewing_copy as write_viewing_copy
    from oldfilm.media.master import read_back as read_back
    from oldfilm.media.master import write_master as write_master
    from oldfilm.media.scan import Scan as Scan
    from oldfilm.media.scan import open_scan as open_scan
    from oldfilm.media.sound import extract_sound as extract_sound
    from oldfilm.media.sound import sound_digests as sound_digests
    from oldfilm.media.summary import describe as describe

# Names load on first use, so that `describe` starts without pydantic or the writers.
_MODULES = {
    "Scan": "scan",
    "check_export": "exports",
    "describe": "summary",
    "export": "exports",
    "extract_sound": "sound",
    "open_scan": "scan",
    "read_back": "master",
    "sound_digests": "sound",
    "write_master": "master",
    "write_viewing_copy": "h264",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
