"""The treatments that a reel can be given, each behind one protocol."""
