"""ProRes 422 HQ in QuickTime, for grading and editing."""

from contextlib import ExitStack
from pathlib import Path

from oldfilm.media.video import encoding, lossy
from oldfilm.media.video.container import open_input, open_output
from oldfilm.media.video.sound import encode_track, interleave
from oldfilm.schemas.scan import ScanInfo

# Editing programs, and the BFI's policy, look for this vendor code.
_OPTIONS = {"profile": "hq", "vendor": "ap10"}


def write_prores(
    target: Path, frames: encoding.Frames, info: ScanInfo, *sounds: Path | None
) -> None:
    """Write 10-bit 4:2:2, with every track of each sound file as 24-bit PCM.

    Log stays log, for the grader. Floats have no code values to keep, and are rendered.
    """
    encoding.frame_rate(target, info)
    if info.picture.floating:
        frames, info = lossy.rendered(frames, info)
    coded = lossy.for_players(info, 10, (1, 2))
    options = _OPTIONS
    if info.field_order in encoding.FIRST_FIELD:
        options = options | {"flags": "+ildct"}
    else:
        info = info.model_copy(update={"field_order": "progressive"})
    with ExitStack() as stack:
        output = stack.enter_context(open_output(target, "mov", movflags="+faststart"))
        stream, picture = lossy.add_coded(output, "prores_ks", options, frames, info, coded)
        if info.timecode:
            stream.metadata["timecode"] = info.timecode
        tracks = [picture]
        for path in filter(None, sounds):
            for index, track in enumerate(stack.enter_context(open_input(path)).streams.audio):
                pcm = output.add_stream("pcm_s24le", track.sample_rate, layout=track.layout)
                tracks.append(encode_track(path, index, pcm))
        output.start_encoding()
        interleave(output, *tracks)
