from fractions import Fraction

import pytest

from media.reels import info_for, picture
from oldfilm.schemas.scan import ScanInfo, SoundTrack, parse_rate


@pytest.mark.parametrize(
    ("text", "rate"),
    [
        ("18", "18"),
        (" 24.0 ", "24"),
        ("23.976", "24000/1001"),
        ("23,976", "24000/1001"),
        ("29.97", "30000/1001"),
        ("59.94", "60000/1001"),
        ("30000/1001", "30000/1001"),
        ("16.67", "1667/100"),
        (50 / 3, "50/3"),
    ],
)
def test_spellings_of_a_rate(text, rate):
    assert parse_rate(text) == Fraction(rate)


@pytest.mark.parametrize("text", ["0", "-24", "inf", "nan", "1e999999999", "9000", "24/0", "", "x"])
def test_junk_is_not_a_rate(text):
    with pytest.raises(ValueError, match="frame rate: give"):
        parse_rate(text)


def test_scan_info_survives_json():
    track = SoundTrack(name="a", codec="aac", sample_rate=8, channels=2, seconds=1, sidecar=False)
    yuv = picture(model="yuv", chroma_block=(2, 2))
    info = info_for(yuv, "24000/1001", sound=(track,), sample_aspect=(4, 3))
    assert '"fps":"24000/1001"' in info.model_dump_json()
    assert ScanInfo.model_validate_json(info.model_dump_json()) == info
