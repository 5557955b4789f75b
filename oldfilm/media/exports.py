"""Writing restored frames to the file or folder that a user names."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from oldfilm.errors import OldfilmError
from oldfilm.imaging.picture import Picture
from oldfilm.media import encoding, pixels, sequence
from oldfilm.media.h264 import write_h264
from oldfilm.media.listing import SOUND
from oldfilm.media.master import ffv1_options, write_ffv1
from oldfilm.media.scan import Scan
from oldfilm.media.summary import describe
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
            ".mp4, .png, .tif or .dpx, or leave the extension off for a folder of frames."
        )
    if loss := _loss(suffix, scan, info):
        raise OldfilmError(
            f"{out} cannot hold {loss} of {scan.path}: write a .mkv file, "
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
    if suffix in _H264_FORMATS and picture.bit_depth > 10:
        return f"the {picture.bit_depth}-bit depth"
    if picture.alpha and (
        suffix in _H264_FORMATS or (suffix == ".dpx" and picture.model == "grey")
    ):
        return "the alpha channel"
    anamorphic = info.sample_aspect and len(set(info.sample_aspect)) > 1
    if suffix == ".avi" and (anamorphic or info.display_matrix or info.picture_start):
        return "the pixel aspect, rotation or sound offset"
    return None


def export(
    out: Path, frames: Iterable[np.ndarray], scan: Scan, info: ScanInfo, sound: Path | None
) -> None:
    """Write native frames to `out`. `sound` is the file from `extract_sound`, if it made one.

    A video file gets the scan's sidecar sound as further tracks, and a folder gets every sidecar.
    """
    check_export(out, scan, info)
    suffix = out.suffix.lower()
    # MP4 and MOV count time in samples, which the scan has and the Matroska copy rounds.
    sounds = [sound if suffix == ".mkv" else scan.path] if sound else []
    sounds += [path for path in scan.sidecars if path.suffix.lower() in SOUND]
    if suffix in _FFV1_FORMATS:
        write_ffv1(out, _FFV1_FORMATS[suffix], frames, info, sounds)
    elif suffix in _H264_FORMATS:
        write_h264(out, _H264_FORMATS[suffix], frames, info, sounds)
    elif suffix:
        source = scan.files[0]
        alike = sequence.FORMATS.get(source.suffix.lower()) == sequence.FORMATS[suffix]
        _write_frames(zip(frames, [(out, source if alike else None)], strict=True), out, info)
    else:
        _write_folder(out, frames, scan, info, sound)


def _write_folder(
    out: Path, frames: Iterable[np.ndarray], scan: Scan, info: ScanInfo, sound: Path | None
) -> None:
    out.mkdir(exist_ok=True)
    if info.kind == "sequence":
        places = ((out / source.name, source) for source in scan.files)
        _write_frames(zip(frames, places, strict=True), scan.files[0], info)
    else:
        jobs = ((array, (out / f"{n:06}.png", None)) for n, array in enumerate(frames, 1))
        _write_frames(jobs, Path("frame.png"), info)
    if sound:
        shutil.copyfile(sound, out / _SOUND_FILE)
    for sidecar in scan.sidecars:
        shutil.copyfile(sidecar, out / sidecar.name)


def _write_frames(
    jobs: Iterable[tuple[np.ndarray, tuple[Path, Path | None]]], like: Path, info: ScanInfo
) -> None:
    """Write each frame to its path, in the format of `like`, with its source's metadata."""
    frame_format = sequence.format_of(like)
    picture, convert = _storable(info, frame_format.DEPTHS)
    converted = ((convert(pixels.check_native(a, info.picture)), place) for a, place in jobs)

    def write(job: tuple[np.ndarray, tuple[Path, Path | None]]) -> None:
        array, (path, source) = job
        frame_format.write(path, array, picture, source)

    for _ in sequence.in_parallel(write, converted):
        pass


def _storable(
    info: ScanInfo, depths: tuple[int, ...]
) -> tuple[Picture, Callable[[np.ndarray], np.ndarray]]:
    """The nearest grey or RGB picture of one of these depths, and the conversion to it."""
    picture = info.picture
    bits = picture.bit_depth
    if picture.model == "yuv":
        rgb = replace(
            picture,
            model="rgb",
            bit_depth=8 if bits == 8 else 16,
            chroma_block=(1, 1),
            range="full",
        )
        convert = encoding.converter(encoding.resolved(picture), rgb, info)
        return rgb, lambda array: pixels.to_array(convert(array))
    if bits in depths:
        return picture, lambda array: array
    # Repeating the top bits keeps white white, and a shift gives the code values back.
    return replace(picture, bit_depth=16), lambda array: array << 16 - bits | array >> 2 * bits - 16
