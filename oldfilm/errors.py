"""Failures that a user can act on."""


class OldfilmError(Exception):
    """Carries one sentence that names the file, the cause and the remedy."""


class ScanError(OldfilmError):
    """The scan is missing, damaged or of a kind that cannot be carried through unharmed."""


class ReelHeld(OldfilmError):
    """A shot or a check failed, so nothing was archived. Finished work is kept."""


def sentence(error: BaseException) -> str:
    """Any failure, in one line."""
    if isinstance(error, OldfilmError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        file = error.filename2 or error.filename
        return f"{error.strerror}{f' at {file}' if file else ''}: put that right, and run it again."
    return " ".join(f"{type(error).__name__}: {error}".split())
