"""The sound, subtitles and other files that lie beside a reel, going by their names."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from oldfilm.errors import ScanError
from oldfilm.media.discovery.folders import cached, entries_if_allowed, suffix_of
from oldfilm.media.discovery.numbering import folded, sequence_name, sequences
from oldfilm.media.kinds import FORMATS, RAW_FRAMES, READ_ONLY, VIDEO, starts_as_video

SOUND = {
    *(".wav", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".aifc", ".caf", ".au"),
    *(".flac", ".wv", ".ape", ".tta", ".thd", ".mlp", ".mka", ".m4a", ".aac", ".mp3", ".mp2"),
    *(".mpa", ".ac3", ".eac3", ".ec3", ".dts", ".ogg", ".oga", ".opus", ".wma"),
}
COMPANIONS = SOUND | {".srt", ".vtt", ".ass", ".ssa", ".stl", ".scc", ".ttml"}
SOUND_FOLDERS = {"audio", "sound", "wav", "wavs"}

# As in FILM_01_DPX, which is the picture of FILM_01.
_FORMAT_ENDING = re.compile(r"[._ -]+(dpx|tiff?|exr|cin|png|jpe?g|jp2|j2k|frames|images?|picture)$")

_TRACKS = (
    "audio|sound|soundtrack|track|channel|ch|wav|mix|stem|master|final|original|restored|optical|"
    "opt|magnetic|mag|mono|stereo|surround|dialog|dialogue|dx|music|score|mx|effects|fx|sfx|m&e|me|"
    "commentary|dub|subs?|subtitles?|captions?|cc|sdh|forced"
)
_CHANNELS = r"l|r|c|lfe|ls|rs|lt|rt|ltrt|left|right|cent(?:er|re)|[257]\.[01]"
_DETAILS = r"[av]\d{1,2}|(?:44|48|96|192)k(?:hz)?|(?:16|24|32)bit"
_LANGUAGES = (
    "ar|ara|arabic|cs|ces|cze|czech|da|dan|danish|de|deu|ger|german|el|ell|gre|greek|en|eng|english|"
    "es|spa|spanish|fi|fin|finnish|fr|fra|fre|french|ga|gle|irish|he|heb|hebrew|hi|hin|hindi|"
    "hu|hun|hungarian|it|ita|italian|ja|jpn|japanese|ko|kor|korean|nl|nld|dut|dutch|"
    "no|nor|norwegian|pl|pol|polish|pt|por|portuguese|ro|ron|rum|romanian|ru|rus|russian|"
    "sv|swe|swedish|tr|tur|turkish|ukr|ukrainian|zh|zho|chi|chinese"
)
# What may follow a title without making it another title: `_mix`, `.de`, `_track_2_L`.
_DESCRIPTION = re.compile(
    rf"(?:[._ -]+(?:(?:{_TRACKS})(?:[_ -]?\d{{1,2}})?|{_CHANNELS}|{_DETAILS}|{_LANGUAGES}))*"
)


UNFINISHED = {".part", ".partial", ".filepart", ".crdownload", ".tmp"}
_NOT_VIDEO = {*FORMATS, *READ_ONLY, *RAW_FRAMES, *COMPANIONS, *UNFINISHED} - {".ogg"}


@cached
def is_video(path: Path) -> bool:
    """Whether a file has a video's ending, or has an unknown one and holds moving pictures."""
    suffix = suffix_of(path)
    if suffix in VIDEO or suffix in _NOT_VIDEO or not starts_as_video(path):
        return suffix in VIDEO
    # Only here, so that cubes are listed without FFmpeg.
    from oldfilm.media.video.container import moving_pictures, open_input

    with suppress(ScanError), open_input(path) as container:
        return any(stream.frames != 1 for stream in moving_pictures(container))
    return False


def is_sound(path: Path) -> bool:
    """An `.ogg` can be a video."""
    return suffix_of(path) in SOUND and not is_video(path)


def is_format_name(name: str) -> bool:
    """Whether a folder is named only for what it holds, as `DPX` is."""
    return bool(_FORMAT_ENDING.fullmatch(f"_{folded(name)}"))


def titles_of(name: str) -> set[str]:
    """The titles that files may be named after to go with a reel of this name, folded."""
    return {folded(name), _FORMAT_ENDING.sub("", folded(name))}


def companions(name: str, folder: Path) -> dict[Path, bool]:
    """The sound and subtitles that begin with a reel's name, and whether each is surely its own.

    `news_deu.wav` is that of `news`. `news_1948.wav` may await a picture of its own.
    """
    return {p: sure for p, sure in namesakes(name, folder).items() if suffix_of(p) in COMPANIONS}


def namesakes(name: str, folder: Path) -> dict[Path, bool]:
    """The same for files of any kind that are not reels themselves."""
    claims = _claims(folder)
    claimed = sorted(claim for title in titles_of(name) for claim in claims.get(title, ()))
    return {path: sure for _, sure, path in claimed}


def sound_folders(folder: Path) -> list[Path]:
    return [inner for inner in entries_if_allowed(folder)[1] if folded(inner.name) in SOUND_FOLDERS]


@cached
def _claims(folder: Path) -> dict[str, list[tuple[int, bool, Path]]]:
    """The files that begin with each title, and with no longer title of a reel here."""
    files, folders = entries_if_allowed(folder)
    inside = (entries_if_allowed(inner)[0] for inner in sound_folders(folder))
    films = [frames for frames in sequences(files) if len(frames) > 1]
    pictures = {*filter(is_video, files), *(path for frames in films for _, path in frames)}
    found = [path for paths in (files, *inside) for path in paths if path not in pictures]
    names = {path.name for path in folders}
    names.update(path.stem for path in files if is_video(path))
    names.update(sequence_name(frames) for frames in films)
    titles, claims = {title for name in names for title in titles_of(name)}, defaultdict(list)
    for place, path in enumerate(found):
        name, stem = folded(path.name), folded(path.stem)
        for end in reversed([match.start() for match in re.finditer("[._ -]", name)]):
            if end:
                claims[name[:end]].append((place, bool(_DESCRIPTION.fullmatch(stem[end:])), path))
            if name[:end] in titles:
                break
    return claims
