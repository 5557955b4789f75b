"""Failures that a user can act on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


def printable(text: str) -> str:
    """Text with the bytes of any file name that is not UTF-8 spelt out, as JSON needs."""
    return re.sub("[\udc80-\udcff]", lambda byte: f"\\x{ord(byte[0]) & 255:x}", text)


class OldfilmError(Exception):
    """A failure, with one sentence that names the file, the cause and the remedy."""

    def __str__(self) -> str:
        return printable(super().__str__())


class ScanError(OldfilmError):
    """The scan is missing, damaged or of a kind that cannot be carried through unharmed."""


class ReelHeld(OldfilmError):
    """A shot or a check failed, so nothing was archived. Finished work is kept."""


class StoreDamaged(ReelHeld):
    """Finished frames were lost or altered in the store. Making them again cures that."""


class ReelWaiting(OldfilmError):
    """Nothing is wrong, but the reel waits: for its approval, or for the next night."""


class NightFailed(OldfilmError):
    """A nightly run left a reel held or failed. Its one argument is the night's summary."""


class Busy(OldfilmError):
    """Something cannot be had for now, as when another run has the reel or the version."""


class ColdStorage(Busy):
    """S3 has moved an object to a Glacier class, and it cannot be read until it is restored."""


class S3Fault(OldfilmError):
    """S3 could not be reached, which may pass."""


class WorkerKilled(OldfilmError):
    """A Dask worker died while it had a job."""


class GpuFault(OldfilmError):
    """A CUDA error has left a process unable to use its GPU until it is restarted."""

    worker = ""
    """The address of the Dask worker, if the process is one."""


def is_s3_fault(error: BaseException) -> bool:
    """Whether S3 could not be reached. The clients' errors share no class, and are no OSError."""
    return type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp"))


def is_expected(error: BaseException | None) -> bool:
    """Whether an error comes from the input or the machine, and so needs no traceback."""
    return isinstance(error, OldfilmError | OSError) or (error is not None and is_s3_fault(error))


@contextmanager
def plain_s3_faults() -> Iterator[None]:
    """Replace S3's errors, which carry the signed request, before they are stored or sent on."""
    try:
        yield
    except Exception as error:
        if is_s3_fault(error):
            raise S3Fault(sentence(error)) from None
        raise


def sentence(error: BaseException) -> str:
    """Any failure, in one line."""
    if isinstance(error, OldfilmError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        # FFmpeg names a file as a URL.
        file = str(error.filename2 or error.filename or "").removeprefix("file:")
        return f"{error.strerror}{f' at {file}' if file else ''}: put that right, and run it again."
    # An endpoint may have been given with a password in it.
    cause = re.sub(r"//[^/\s]*@", "//", " ".join(str(error).split()))
    if is_s3_fault(error):
        return (
            f"S3 cannot be used ({cause}): check the server, AWS_ENDPOINT_URL and the credentials, "
            "then run it again."
        )
    return f"{type(error).__name__}: {cause}"
