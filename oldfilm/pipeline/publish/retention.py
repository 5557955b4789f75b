"""Clearing the work store of a reel that is safely archived."""

from datetime import timedelta

from oldfilm.errors import OldfilmError
from oldfilm.pipeline.intake.source import identify, list_in, scan_tree
from oldfilm.progress import log
from oldfilm.reel.state import already_archived
from oldfilm.schemas.manifest import Manifest, now
from oldfilm.store.bag import verify
from oldfilm.store.lease import take_lease
from oldfilm.store.reel import Reel
from oldfilm.store.s3_cache import drop_downloads
from oldfilm.store.versions import ArchiveVersions, provenance


def retire(reel: Reel, keep_days: float) -> bool:
    """Clear a store whose package is old enough, and say whether it was.

    The store may be the last good copy, so the package and the scan are both read in full first.
    """
    if reel.is_cleared:
        return False
    record = ArchiveVersions(reel.need(Manifest).destination / reel.name).last_record()
    if not record or now() - record.created < timedelta(days=keep_days):
        return False
    with take_lease(reel.folder) as lease:
        package, manifest = already_archived(reel), reel.need(Manifest)
        if not package or provenance(package) != record:
            return False
        if problems := verify(package):
            raise OldfilmError(
                f"In {package}, {problems[0]}, so its work store was kept: recover the package "
                "from another copy, or move it away and rerun the reel."
            )
        try:
            with scan_tree(manifest.scan) as tree:
                source = identify(list_in(tree, manifest.recipe, record.source), tree, None)
        finally:
            drop_downloads(manifest.scan)
        if source.identity != record.source.identity:
            raise OldfilmError(
                f"{manifest.scan} is no longer what {package} was made from, so the work store "
                "was kept: recover the scan from another copy."
            )
        Reel(reel.folder, lease).clear()
    log.info("%s: cleared its work store", reel.name)
    return True
