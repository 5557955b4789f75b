from base64 import b64decode
from dataclasses import replace

import cv2
import numpy as np

from oldfilm import media
from oldfilm.imaging.display import preview
from oldfilm.report.thumbnails import thumbnails
from oldfilm.schemas.scan import ScanInfo
from oldfilm.store.reel import Reel
from reels import RGB10, drive, native, order, shot


def test_a_log_scan_is_shown_through_the_viewing_curve(tmp_path):
    log = replace(RGB10, transfer="printing-density")
    frames = [native(0.1 + 0.5 * frame, log) for frame in shot(0, 1)]
    media.write_sequence(tmp_path / "log", "dpx", frames, ScanInfo(kind="sequence", picture=log))
    drive(order(tmp_path / "log", tmp_path, fps=18))
    [(_, url)] = thumbnails(Reel(tmp_path / "work" / "log"), 3)
    jpeg = np.frombuffer(b64decode(url.partition(",")[2]), np.uint8)
    shown = cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)[:, : log.width] / 255
    assert np.abs(shown - preview(frames[0], log, 480)).mean() < 0.03
    assert np.abs(shown - frames[0] / 1023).mean() > 0.05
