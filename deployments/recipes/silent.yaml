# A hand-cranked film whose frames state no rate. Its main title is kept as scanned.
fps: 18
mode: repair
shots:
  - {start: 0, stop: 12, mode: off}
