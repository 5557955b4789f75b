"""ProRes 422 HQ and 4444 in QuickTime, for grading and editing."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from oldfilm.media.video import encoding, lossy, samples, sound
from oldfilm.media.video.container import open_input, open_output
from oldfilm.schemas.scan import ScanInfo

# Editing programs, and the BFI's policy, look for this vendor code.
_OPTIONS = {"vendor": "ap10"}


def write_prores(
    target: Path, frames: encoding.Frames, info: ScanInfo, *sounds: Path | None
) -> None:
    """Write 10-bit 4:2:2, with every track of each sound file as 24-bit PCM.

    Log stays log, for the grader. Floats and X'Y'Z' have no such code values, and are rendered.
    """
    _write(target, frames, info, [*filter(None, sounds)], "hq")


def write_prores_4444(
    target: Path, frames: encoding.Frames, info: ScanInfo, *sounds: Path | None
) -> None:
    """As `write_prores`, in 4:4:4 and with any alpha."""
    _write(target, frames, info, [*filter(None, sounds)], "4444")


def _write(
    target: Path, frames: encoding.Frames, info: ScanInfo, sounds: Sequence[Path], profile: str
) -> None:
    encoding.frame_rate(target, info)
    if info.picture.floating or info.picture.is_xyz:
        frames, info = lossy.rendered(frames, info)
    coded = lossy.for_players(info, 10, (1, 2) if profile == "hq" else (1, 1))
    coded = replace(coded, alpha=info.picture.alpha and profile == "4444")
    options = _OPTIONS | {"profile": profile}
    if info.field_order in encoding.FIRST_FIELD:
        options |= {"flags": "+ildct"}
    else:
        info = info.model_copy(update={"field_order": "progressive"})
    with open_output(target, "mov", movflags="+faststart") as output:
        stream, picture = lossy.add_coded(output, "prores_ks", options, frames, info, coded)
        if info.timecode:
            stream.metadata["timecode"] = info.timecode
        tracks = [picture]
        for path in sounds:
            with open_input(path) as source:
                for index, track in enumerate(sound.tracks_in(path, source)):
                    plain = {1: "mono", 2: "stereo"}.get(
                        track.channels, f"{track.channels} channels"
                    )
                    layout = "+".join(track.layout) or plain
                    pcm = output.add_stream("pcm_s24le", track.sample_rate, layout=layout)
                    sound.label(pcm, source.streams.audio[index])
                    if title := pcm.metadata.get("title"):
                        pcm.metadata["handler_name"] = title
                    tracks.append(
                        samples.encoded(samples.from_zero(samples.decoded(path, index)), pcm)
                    )
        output.start_encoding()
        sound.interleave(output, *tracks)
