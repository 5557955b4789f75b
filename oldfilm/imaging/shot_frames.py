"""A shot as a stage is shown it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from oldfilm.imaging.colour import thumbnail, to_rgb
from oldfilm.imaging.picture import Picture


@dataclass(frozen=True)
class ShotFrames(Sequence[np.ndarray]):
    """A shot's picture area as float32 RGB frames `(y, x, 3)`, each read when it is asked for."""

    native: Callable[[int], np.ndarray]
    """Reads the code values of a frame, by its number in the reel."""
    numbers: range
    picture: Picture
    origins: np.ndarray | None = None
    """`(frame, 2)`: where in the scan each is cut from, if that follows the film in the gate."""
    film: np.ndarray | None = None
    """`(frame, 3)`: the film's own x, y and angle if an overscan shows them. NaN where it fails."""
    earlier: Mapping[str, Sequence[np.ndarray]] = field(default_factory=dict)
    """The same frames of each layer or trace that the stage `reads`, if the reel has it."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> np.ndarray:  # type: ignore[override]
        return to_rgb(self.native(self.numbers[index]), self.picture)

    def thumbnail(self, index: int, side: int) -> np.ndarray:
        """A frame no larger than `side`. It is halved while it can be, which is far quicker."""
        frame = self.native(self.numbers[index])
        while (
            max(frame.shape) >= 2 * side and min(frame.shape[:2]) > 1 and not self.picture.floating
        ):
            size = frame.shape[1] // 2, frame.shape[0] // 2
            frame = cv2.resize(
                frame[: 2 * size[1], : 2 * size[0]], size, interpolation=cv2.INTER_AREA
            )
        return thumbnail(frame, self.picture, side)

    def pixels(self, index: int, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Some pixels `(n, 3)` of a frame, without converting the rest."""
        return to_rgb(self.native(self.numbers[index])[None, y, x], self.picture)[0]
