"""What a frame's code values mean."""

from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Picture:
    """The geometry and encoding of a reel's frames.

    A native frame is an array `(y, x, channel)` of unscaled code values (0 to 1023 at 10 bits),
    top row first. Its channels are grey, RGB or YUV, then alpha if there is one. Subsampled chroma
    is repeated over its block, so every channel has the frame's size and nothing is lost.
    """

    width: int
    height: int
    model: Literal["grey", "rgb", "yuv"]
    bit_depth: int
    pixel_format: str
    """FFmpeg's name for the layout that the scan decodes to."""
    alpha: bool = False
    chroma_block: tuple[int, int] = (1, 1)
    """Rows and columns that share a chroma sample: (2, 2) for 4:2:0, (1, 2) for 4:2:2."""
    range: Literal["full", "limited", "unspecified"] = "unspecified"
    """Unspecified is read as limited for YUV, and as full otherwise."""
    matrix: str = "unspecified"
    """FFmpeg's name (bt709, smpte170m, bt2020nc...), as are `primaries` and `transfer`."""
    primaries: str = "unspecified"
    transfer: str = "unspecified"
    """Also `printing-density` or `logarithmic`, from a DPX or Cineon header."""
    floating: bool = False
    """Samples are 16 or 32-bit floats of linear light: 1 is white, and any value may occur."""

    def as_mask(self) -> "Picture":
        """The same size, in 8-bit grey."""
        return Picture(self.width, self.height, "grey", 8, "gray", range="full")

    @property
    def encoding(self) -> str:
        """What a codebook needs to know of RGB values."""
        return "log" if self.transfer in ("printing-density", "logarithmic") else "srgb"

    @property
    def usual_matrix(self) -> str:
        """The matrix of untagged YUV: BT.601 up to the size of a whole PAL raster."""
        return "bt709" if self.width > 1024 or self.height > 625 else "smpte170m"

    @property
    def is_xyz(self) -> bool:
        """Whether the three channels are cinema's X'Y'Z' (SMPTE 428-1), and not RGB."""
        return self.model == "rgb" and self.primaries == "smpte428"

    @property
    def is_hdr(self) -> bool:
        """Whether its transfer is PQ or HLG (ITU-R BT.2100)."""
        return self.transfer in ("smpte2084", "arib-std-b67")

    @property
    def colours(self) -> int:
        return 1 if self.model == "grey" else 3

    @property
    def channels(self) -> int:
        return self.colours + self.alpha

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    @property
    def peak(self) -> int:
        """The code value of full-range white."""
        return 1 if self.floating else 2**self.bit_depth - 1

    @property
    def dtype(self) -> np.dtype:
        if self.floating:
            return np.dtype(f"<f{self.bit_depth // 8}")
        return np.dtype("u1" if self.bit_depth <= 8 else "<u2")
