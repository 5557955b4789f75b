"""Frame files: DPX, Cineon, OpenEXR, PNG and TIFF."""
