"""The films that benchmarks run on."""

from pathlib import Path

from pydicom.data import get_testdata_file

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def chests(count: int) -> list[Path]:
    """Full-size NIH films where they lie beside the checkout, and pydicom-data's chest."""
    chest = Path(str(get_testdata_file("RG1_UNCR.dcm", download=False)))
    return [chest, *sorted(DATA.glob("nih/full-size/*.png"))][:count]
