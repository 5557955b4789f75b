"""Dirt and scratch removal in VapourSynth, from one video to another: DeScratch, then MVTools.

It needs av, numpy, vapoursynth, vapoursynth-descratch, vapoursynth-mvtools and vapoursynth-zsmooth.
"""

import sys

import av
import numpy as np
from vapoursynth import YUV444P8, VideoFrame, VideoNode, core


def repaired(scan: VideoNode) -> VideoNode:
    """The median of each frame and its neighbours, once they are moved to match it."""
    clip = core.descratch.DeScratch(scan, modey=3)
    levels = core.mv.Super(clip)
    motions = (core.mv.Analyse(levels, blksize=16, overlap=8, isb=later) for later in (0, 1))
    earlier, later = (core.mv.Compensate(clip, levels, motion) for motion in motions)
    return core.zsmooth.TemporalMedian(core.std.Interleave([earlier, clip, later]))[1::3]


def main(source: str, target: str) -> None:
    with av.open(source) as video:
        pictures = [frame.to_ndarray(format="yuv444p") for frame in video.decode(video=0)]
    _, height, width = pictures[0].shape

    def load(n: int, f: VideoFrame) -> VideoFrame:
        for plane, samples in zip(loaded := f.copy(), pictures[n], strict=True):
            np.copyto(np.asarray(plane), samples)
        return loaded

    empty = core.std.BlankClip(None, width, height, YUV444P8, len(pictures))
    with av.open(target, "w") as output:
        stream = output.add_stream("ffv1", 24, width=width, height=height, pix_fmt="yuv444p")
        for frame in repaired(empty.std.ModifyFrame(empty, load)).frames():
            output.mux(stream.encode(av.VideoFrame.from_ndarray(np.stack([*frame]), "yuv444p")))
        output.mux(stream.encode(None))


if __name__ == "__main__":
    main(*sys.argv[1:])
