import errno

import av
import pytest
from distributed.core import clean_exception, error_message

from oldfilm.compute.worker import with_sendable_errors
from oldfilm.errors import ScanError, sentence


def fill_the_disk():
    av.error.err_check(-errno.ENOSPC, "file:/work/piece.mkv")


def meet_damage():
    try:
        fill_the_disk()
    except av.FFmpegError as error:
        raise ScanError("reel.mkv is damaged.") from error


@pytest.mark.parametrize(
    ("work", "kind", "said"),
    [
        (fill_the_disk, OSError, "No space left on device at /work/piece.mkv"),
        (meet_damage, ScanError, "reel.mkv is damaged."),
    ],
)
def test_an_error_that_pyav_caused_crosses_dask_as_itself(work, kind, said):
    with pytest.raises(kind) as raised:
        with_sendable_errors(work)()
    _, arrived, _ = clean_exception(error_message(raised.value)["exception"].data)
    assert type(arrived) is kind and sentence(arrived).startswith(said)
