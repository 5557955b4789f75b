# An overscanned nitrate negative that has lost frames, and whose splice at frame 960 is no cut.
fps: 16
allow_gaps: true
picture: [240, 80, 1568, 1176]
remove_cuts: [960]
deliverables: [dpx]
limits:
  defect_area: 0.7
