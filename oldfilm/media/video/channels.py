"""Which loudspeaker each channel of a track is for, by FFmpeg's names."""

import re
import struct
from pathlib import Path

import av

LAYOUT_TAG = "CHANNEL_LAYOUT"
"""Matroska has no field for the layout of PCM, so a tag holds it."""

STANDARD_ORDER = (
    *("FL", "FR", "FC", "LFE", "BL", "BR", "FLC", "FRC", "BC", "SL", "SR"),
    *("TC", "TFL", "TFC", "TFR", "TBL", "TBC", "TBR"),
)
"""The order of WAV and FLAC, which players assume."""

_SPOKEN = {
    "FL": "l|lt|lo|fl|left|front left|left front",
    "FR": "r|rt|ro|fr|right|front right|right front",
    "FC": "c|fc|cent(?:er|re)",
    "LFE": "lfe|sub",
    "SL": "ls|sl|lss|left surround|surround left",
    "SR": "rs|sr|rss|right surround|surround right",
    "BL": "lrs|lsr|lb|bl",
    "BR": "rrs|rsr|rb|br",
    "BC": "s|cs",
}
# As the last word of a name. `fr` is French there.
_ENDINGS = {
    channel: re.compile(rf"(?:^|[._ -])(?:{words.replace('|fr|', '|').replace(' ', '[._ -]')})$")
    for channel, words in _SPOKEN.items()
}
_LARGEST_IXML = 1 << 20


def split_channel(name: str) -> tuple[str, str]:
    """A name without its last words, and the channel that they give: `reel` and SL of `reel.Ls`."""
    name = name.strip().lower()
    found = ((m.start(), c) for c, ending in _ENDINGS.items() if (m := ending.search(name)))
    end, channel = min(found, default=(len(name), ""))
    return name[:end], channel


def layout_of(path: Path, stream: av.AudioStream, name: str) -> tuple[str, ...]:
    """A track's channels, or nothing where it is plain mono or stereo, or does not say."""
    own = tuple(channel.name for channel in stream.codec_context.layout.channels)
    count = stream.codec_context.channels
    tagged = tuple(filter(None, stream.metadata.get(LAYOUT_TAG, "").split("+")))
    named = tuple(split_channel(each)[1] for each in _recorded_names(path, stream))
    if count == 1:
        named = (split_channel(name)[1],)
    # A recorder's own names go before a mask, which can only state the standard order.
    for channels in tagged, named, own:
        if len(set(channels)) == count and all(re.fullmatch("[A-Z]{2,3}2?", c) for c in channels):
            plain = channels == ("FL", "FR") or (channels is own and channels == ("FC",))
            return () if plain else channels
    return ()


def _recorded_names(path: Path, stream: av.AudioStream) -> list[str]:
    """A Broadcast WAV's names for its channels: from iXML, or else from its description."""
    if stream.container.format.name != "wav":
        return []
    names = dict(
        re.findall(r"\w?TRK(\d+)=([^\r\n]*)", stream.container.metadata.get("comment", ""))
    )
    for track in re.findall("<TRACK>(.*?)</TRACK>", _ixml(path), re.DOTALL):
        fields = dict(re.findall(r"<(\w+)>\s*([^<]*?)\s*<", track))
        names[fields.get("INTERLEAVE_INDEX", "")] = fields.get("NAME", "")
    return [names.get(str(number + 1), "") for number in range(stream.codec_context.channels)]


def _ixml(path: Path) -> str:
    with path.open("rb") as file:
        long_size = int.from_bytes(file.read(36)[28:], "little")  # Of RF64's data.
        file.seek(12)
        while len(head := file.read(8)) == 8:
            name, size = struct.unpack("<4sI", head)
            if name == b"iXML":
                return file.read(min(size, _LARGEST_IXML)).decode(errors="replace")
            if not name.strip().isalnum():
                break
            size = long_size % 2**48 if size == 0xFFFFFFFF else size
            file.seek(size + size % 2, 1)
    return ""
