from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import save

from codebook.films import NM, cube, cube_book, rgb_book, rgb_pair, scene
from oldfilm.codebook import Codebook, Unfader, book, build
from oldfilm.errors import OldfilmError


@pytest.mark.parametrize("method", ["fit", "nearest", "cluster"])
def test_a_saved_codebook_gives_the_same_pixels(tmp_path, method):
    cube_book().save(tmp_path / "book")
    loaded, tile = Codebook.load(tmp_path / "book"), cube(scene(2), 1)[:20]
    assert loaded.sources == cube_book().sources
    np.testing.assert_array_equal(loaded.picture(), cube_book().picture())
    before, after = (Unfader(b, method, NM).unfade(tile)[0] for b in (cube_book(), loaded))
    np.testing.assert_array_equal(before, after)
    assert [path.name for path in tmp_path.iterdir()] == ["book"]


def test_one_seed_gives_one_file(tmp_path):
    rgb_book().save(tmp_path / "first")
    build([rgb_pair()]).save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[:-100],
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: data.replace(b"srgb", b"sRGB"),
        lambda data: save({"other": np.zeros(3)}),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(tmp_path, spoil):
    path = tmp_path / "book"
    rgb_book().save(path)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(OldfilmError, match="not a codebook, or is damaged"):
        Codebook.load(path)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_codebook_with_values_that_are_not_numbers_is_refused(tmp_path, value):
    whole = rgb_book()
    for spoilt in (
        replace(whole, fit=whole.fit | {"modes": whole.fit["modes"] + value}),
        replace(whole, codewords=replace(whole.codewords, faded=whole.codewords.faded + value)),
        replace(whole, pairs=(replace(whole.pairs[0], good=whole.pairs[0].good + value),)),
    ):
        spoilt.save(tmp_path / "book")
        with pytest.raises(OldfilmError, match="book holds values that are not numbers"):
            Codebook.load(tmp_path / "book")


def test_a_newer_missing_or_unwritable_file_is_named(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(book, "FORMAT", book.FORMAT + 1)
        rgb_book().save(tmp_path / "book")
    with pytest.raises(OldfilmError, match="upgrade oldfilm"):
        Codebook.load(tmp_path / "book")
    with pytest.raises(OldfilmError, match="no codebook at"):
        Codebook.load(tmp_path / "absent")
    with pytest.raises(OldfilmError, match="Cannot write"):
        rgb_book().save(tmp_path / "book" / "inside")
