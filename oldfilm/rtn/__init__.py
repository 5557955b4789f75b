"""The recurrent transformer network of Wan et al., "Bringing Old Films Back to Life" (2022)."""

from pathlib import Path

SHIPPED_WEIGHTS = Path(__file__).with_name("compact.safetensors")
COLOUR_WEIGHTS = Path(__file__).with_name("colour.safetensors")
DETECTOR_WEIGHTS = {
    finds: Path(__file__).with_name(f"{finds}.safetensors") for finds in ("blotches", "scratches")
}
