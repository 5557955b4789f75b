from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

from oldfilm import media
from oldfilm.media.video.pieces import Joined, Piece, PiecesLost, packet_hashes
from oldfilm.schemas.scan import ScanInfo
from reels import RGB10, native, read, shot

WRITERS = {".mkv": media.write_master, ".mp4": media.write_viewing_copy, ".mov": media.write_prores}
FRAMES = [native(frame, RGB10) for frame in shot(0, 17)]
SPANS = [range(*ends) for ends in pairwise([0, 2, 11, 14, 17])]


def encoded(folder, suffix, info):
    pieces = [Piece(folder / f"{span.start}{suffix}", range(len(span))) for span in SPANS]
    for piece, span in zip(pieces, SPANS, strict=True):
        WRITERS[suffix](piece.file, FRAMES[span.start : span.stop], info, None)
    return pieces


@pytest.mark.parametrize("rate", [Fraction(18), Fraction(60000, 1001)])
@pytest.mark.parametrize("suffix", WRITERS)
def test_a_joined_track_decodes_as_its_pieces_do_and_can_be_joined_again(tmp_path, suffix, rate):
    info = ScanInfo(kind="video", picture=RGB10, fps=rate)
    pieces, first, second = (
        encoded(tmp_path, suffix, info),
        *(tmp_path / f"{n}{suffix}" for n in "ab"),
    )
    expected = np.concatenate([read(piece.file) for piece in pieces])
    WRITERS[suffix](first, Joined(pieces), info.model_copy(update={"picture_start": 0.25}), None)
    mixed = [Piece(first, SPANS[0]), pieces[1], Piece(first, SPANS[2]), Piece(first, SPANS[3])]
    WRITERS[suffix](second, Joined(mixed), info, None)
    for whole in first, second:
        assert np.array_equal(read(whole), expected)
        assert media.open_scan(whole, alone=True).info.fps == rate
        within = [Piece(whole, span) for span in SPANS]
        assert list(packet_hashes(within)) == list(packet_hashes(pieces))
    assert len(set(packet_hashes(pieces))) == len(SPANS)


@pytest.mark.parametrize("kept", [None, 0, 0.5])
@pytest.mark.parametrize("suffix", WRITERS)
def test_a_piece_that_is_missing_or_cut_short_is_named(tmp_path, suffix, kept):
    pieces = encoded(tmp_path, suffix, ScanInfo(kind="video", picture=RGB10, fps=Fraction(24)))
    content = (file := pieces[1].file).read_bytes()
    file.unlink() if kept is None else file.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(PiecesLost) as lost:
        list(packet_hashes(pieces))
    assert lost.value.args == (file,)
