"""Video files and their sound, through FFmpeg."""
