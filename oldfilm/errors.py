"""Failures that a user can act on."""


class OldfilmError(Exception):
    """Carries one sentence that names the file, the cause and the remedy."""


class ScanError(OldfilmError):
    """The scan is missing, damaged or of a kind that cannot be carried through unharmed."""
