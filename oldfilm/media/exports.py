"""Writing restored frames to the file or folder that a user names."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import numpy as np

from oldfilm.errors import OldfilmError
from oldfilm.media import kinds
from oldfilm.media.frames import sequence
from oldfilm.media.frames.frame_files import Format, sequence_loss, write_frames, write_sequence
from oldfilm.media.scan import Scan
from oldfilm.media.summary import describe
from oldfilm.media.video import encoding, subtitles
from oldfilm.media.video.h264 import write_h264
from oldfilm.media.video.master import ffv1_options, write_ffv1
from oldfilm.media.video.soundtrack import write_soundtrack
from oldfilm.progress import log
from oldfilm.schemas.scan import ScanInfo

_FFV1_FORMATS = {".mkv": "matroska", ".avi": "avi"}
_H264_FORMATS = {".mp4": "mp4", ".mov": "mov"}
_PCM = ("pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le")
_SOUND_CODECS = {
    ".mp4": ("aac", "mp3", "mp2", "ac3", "eac3", "alac", "opus", "flac"),
    ".mov": ("aac", "mp3", "ac3", "eac3", "alac", "pcm_s16be", "pcm_s24be", "pcm_s32be", *_PCM),
    ".avi": _PCM,
}
_SOUND_FILE = "sound.mka"


def check_export(out: Path, scan: Scan, info: ScanInfo) -> None:
    """Raise OldfilmError if `out` cannot hold the scan's frames, depth, geometry and sound."""
    suffix = out.suffix.lower()
    if not suffix:
        return
    if suffix not in (*_FFV1_FORMATS, *_H264_FORMATS, *sequence.FORMATS):
        raise OldfilmError(
            f"{out} is not a kind of file that oldfilm writes: end the name in .mkv, .mov, .avi, "
            ".mp4, .png, .tif, .dpx or .exr, or leave the extension off for a folder of frames."
        )
    if loss := _loss(suffix, scan, info):
        raise OldfilmError(
            f"{out} cannot hold {loss} of {scan.path}: "
            f"write {'one frame as .exr' if info.picture.floating else 'a .mkv file'}, "
            "or leave the extension off for a folder of frames."
        )
    if suffix not in sequence.FORMATS:
        encoding.frame_rate(out, info)
    if suffix in _FFV1_FORMATS:
        ffv1_options(out, info.picture)


def _loss(suffix: str, scan: Scan, info: ScanInfo) -> str | None:
    picture = info.picture
    for track in info.sound:
        if suffix != ".mkv" and track.codec not in _SOUND_CODECS.get(suffix, ()):
            return f"the {track.codec} sound"
    if suffix in sequence.FORMATS:
        frames = describe(scan.path)["frames"] if info.kind == "video" else len(scan.files)
        if frames > 1:
            return f"the {frames} frames"
        if suffix == ".cin" and scan.files[0].suffix.lower() != suffix:
            return "the picture"
        return sequence_loss(sequence.FORMATS[suffix], picture)
    if picture.floating:
        return "the floating-point samples"
    if suffix in _H264_FORMATS and picture.bit_depth > 10:
        return f"the {picture.bit_depth}-bit depth"
    if picture.alpha and suffix in _H264_FORMATS:
        return "the alpha channel"
    anamorphic = info.sample_aspect and len(set(info.sample_aspect)) > 1
    if suffix == ".avi" and (anamorphic or info.display_matrix or info.first_frame_time):
        return "the pixel aspect, rotation or sound offset"
    return None


def export(
    out: Path, frames: Iterable[np.ndarray], scan: Scan, info: ScanInfo, sound: Path | None
) -> None:
    """Write native frames to `out`. `sound` is the file from `extract_sound`, if it made one.

    A video file gets the scan's sidecar sound as further tracks, and a folder gets every sidecar.
    """
    check_export(out, scan, info)
    for path, reason in scan.left_out.items():
        log.warning("warning: %s %s", path, reason)
    suffix = out.suffix.lower()
    if suffix not in ("", ".mkv") and info.kind == "video" and subtitles.has_any(scan.path):
        log.warning("note: Subtitles, attachments and chapters are carried only in a .mkv file.")
    if suffix in _FFV1_FORMATS or suffix in _H264_FORMATS:
        # MP4 and MOV count time in samples, which the scan has and the Matroska copy rounds.
        embedded = scan.path if sound and suffix != ".mkv" else sound
        with TemporaryDirectory(dir=out.parent, prefix=".") as folder:
            if any(track.sidecar for track in info.sound):
                whole = Path(folder, _SOUND_FILE)
                embedded = write_soundtrack(
                    whole, embedded, scan.sidecars, info, flac=suffix == ".mkv"
                )
            write = write_ffv1 if suffix in _FFV1_FORMATS else write_h264
            write(
                out,
                (_FFV1_FORMATS | _H264_FORMATS)[suffix],
                frames,
                info,
                [*filter(None, [embedded])],
            )
    elif suffix:
        source = scan.files[0] if info.kind == "sequence" else None
        write_frames(sequence.FORMATS[suffix], zip(frames, [(out, source)], strict=True), info)
    else:
        _write_folder(out, frames, scan, info, sound)


def _write_folder(
    out: Path, frames: Iterable[np.ndarray], scan: Scan, info: ScanInfo, sound: Path | None
) -> None:
    if info.kind == "sequence":
        own = kinds.frame_format(scan.files[0])
        unlike = "png" if info.picture.bit_depth == 8 else "tiff"
        format = cast(Format, own if own in sequence.FORMATS.values() else unlike)
        write_sequence(out, format, frames, info, scan.files)
    else:
        write_sequence(out, "png", frames, info)
    if sound:
        shutil.copyfile(
            sound,
            out / (_SOUND_FILE if any(not t.sidecar for t in info.sound) else "subtitles.mks"),
        )
    for sidecar in scan.sidecars:
        shutil.copyfile(sidecar, out / sidecar.name)
