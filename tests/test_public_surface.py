"""A program that was written against a release keeps working."""

from helpers import DATA
from public_surface import surface


def test_every_released_name_signature_flag_and_key_is_still_there():
    released = (DATA / "public_surface.txt").read_text().splitlines()
    assert len(released) > 500
    assert sorted(set(released) - set(surface())) == []
