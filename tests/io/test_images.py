import struct
import sys
import zlib

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms, ImageOps

from lattinet.errors import InputError, MissingExtraError
from lattinet.io.data import find_data
from lattinet.io.images import ImageReader, open_image_writer
from lattinet.io.needs import Needs

GREY = np.arange(0, 240, 10, dtype=np.uint8).reshape(4, 6)
COLOUR = np.dstack([GREY, GREY[::-1], 255 - GREY])
CLEAR = np.dstack([COLOUR, GREY])


@pytest.fixture
def folder(tmp_path):
    def folder(**images):
        (path := tmp_path / "images").mkdir(exist_ok=True)
        for name, pixels in images.items():
            image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
            image.save(path / name.replace("_", "."))
        return path

    return folder


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a_png", GREY),
        ("a_PNG", COLOUR),
        ("a_png", CLEAR),
        ("a_png", np.dstack([GREY, GREY[::-1]])),
        ("a_bmp", COLOUR),
        ("a_png", GREY.astype(np.uint16) * 250),
        ("a_tif", (GREY.astype(np.uint16) * 250).astype(">u2")),
        ("a_tiff", GREY / np.float32(7)),
    ],
)
def test_images_go_in_and_come_out_under_their_names(read, folder, tmp_path, name, pixels):
    paths = find_data(str(folder(**{name: pixels}))).paths
    reader = ImageReader(paths, Needs())
    (batch,) = reader.batches()
    assert reader.image_shape == pixels.shape
    assert batch.X.dtype == pixels.dtype.newbyteorder("=")
    with open_image_writer(tmp_path / "out", paths) as writer:
        writer.write_recalled(batch, batch.X.astype(float))
    assert_array_equal(Image.open(tmp_path / "out" / name.replace("_", ".")), pixels)


def test_one_picture_in_many_modes_gives_one_row(read, folder):
    grey = Image.fromarray(GREY)
    palette = Image.fromarray(GREY // 10).convert("P")
    palette.putpalette([10 * index for index in range(24) for _ in "rgb"])
    path = folder(a_png=grey, b_png=palette, c_bmp=grey.convert("RGB"), d_png=grey.convert("RGBA"))
    (path / "notes.csv").write_text("a\n1\n")
    (path / "._a.png").write_bytes(b"left by macOS")
    batch, summary = read(path)
    assert_array_equal(batch.X, [GREY.ravel()] * 4)
    assert "4 images of 6 x 4 pixels; grey, 8-bit" in summary


def test_grey_among_colour_becomes_colour(read, folder):
    batch, _ = read(folder(a_png=GREY, b_png=COLOUR))
    assert_array_equal(batch.X, [np.repeat(GREY, 3), COLOUR.ravel()])


def test_a_photograph_is_turned_upright(read, folder):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(GREY).save(folder() / "a.jpg", exif=exif, quality=100)
    assert np.abs(read(folder())[0].X[0] - np.rot90(GREY, -1).ravel().astype(int)).max() <= 2


def test_recalled_values_are_clipped_not_wrapped(folder, tmp_path):
    paths = find_data(str(folder(a_png=GREY))).paths
    (batch,) = ImageReader(paths, Needs()).batches()
    with open_image_writer(tmp_path / "out", paths) as writer:
        writer.write_recalled(batch, batch.X * 2.0 - 30.4)
    assert_array_equal(Image.open(tmp_path / "out/a.png"), np.clip(GREY * 2.0 - 30, 0, 255))


@pytest.mark.parametrize(
    ("other", "needs", "message"),
    [
        (GREY[:3], Needs(), r"b\.png is 6 x 3 pixels, unlike a\.png: 6 x 4"),
        (GREY.astype(np.uint16), Needs(), r"b\.png is 16-bit, and a\.png is 8-bit"),
        (COLOUR, Needs(width=24, image_shape=[4, 6]), r"b\.png is colour, unlike the model's"),
        (GREY, Needs(width=24, image_shape=[6, 4]), r"a\.png is 6 x 4 pixels, unlike the model's"),
        (GREY, Needs(width=5), "has 24 values, and the model takes 5"),
    ],
)
def test_the_odd_file_is_named(read, folder, other, needs, message):
    with pytest.raises(InputError, match=message):
        read(folder(a_png=GREY, b_png=other), needs=needs)


def test_a_damaged_file_is_named(read, folder):
    path = folder(a_png=GREY, b_png=GREY)
    (path / "b.png").write_bytes((path / "b.png").read_bytes()[:50])
    with pytest.raises(InputError, match=r"b\.png is damaged"):
        read(path)


def test_deep_colour_is_not_cut_down_in_silence(read, folder):
    def part(kind, data):
        return struct.pack(f">I{len(data) + 4}sI", len(data), kind + data, zlib.crc32(kind + data))

    header = part(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0))
    pixels = part(b"IDAT", zlib.compress(bytes(range(7))))
    (folder() / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixels + part(b"IEND", b""))
    with pytest.raises(InputError, match="16-bit colour"):
        read(folder())


def test_a_failure_leaves_no_images(folder, tmp_path):
    paths = find_data(str(folder(a_png=GREY))).paths
    (batch,) = ImageReader(paths, Needs()).batches()

    def fail_midway():
        with open_image_writer(tmp_path / "out", paths) as writer:
            writer.write_recalled(batch, batch.X)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_midway()
    assert [path.name for path in tmp_path.iterdir()] == ["images"]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_as_a_png_is(read, folder, orientation):
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(COLOUR).save(folder() / "a.png", exif=exif)
    tifffile.imwrite(folder() / "b.tif", COLOUR, extratags=[(274, "H", 1, orientation)])
    wanted = ImageOps.exif_transpose(Image.open(folder() / "a.png"))
    assert_array_equal(read(folder())[0].X, [np.ravel(wanted)] * 2)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *(("1", "group4"), ("L", "tiff_lzw"), ("LA", "packbits"), ("P", "tiff_adobe_deflate")),
        *(("RGB", "jpeg"), ("RGBA", "tiff_lzw"), ("CMYK", "raw"), ("YCbCr", "jpeg")),
    ],
)
def test_kinds_of_tiff(read, folder, mode, compression):
    image = Image.fromarray(CLEAR if "A" in mode else COLOUR).convert(mode)
    image.save(path := folder() / "a.tif", compression=compression)
    wanted = Image.open(path).convert({"1": "L"}.get(mode, mode if mode[0] in "LR" else "RGB"))
    assert np.abs(read(path)[0].X[0] - np.ravel(wanted).astype(int)).max() <= 2 * (
        compression == "jpeg"
    )


def recall_with_one_change(path, target):
    (batch,) = ImageReader([path], Needs()).batches()
    changed = batch.X.copy()
    changed[0, -2] = 0
    with open_image_writer(target, []) as writer:
        writer.write_recalled(batch, changed)
    return batch.X[0]


@pytest.mark.parametrize("kind", ["8-bit", "16-bit", "grey", "LZW"])
def test_premultiplied_alpha_is_read_as_shown_and_stays_premultiplied(tmp_path, kind):
    shown = np.random.default_rng(0).integers(40, 256, (9, 9, 2 if kind == "grey" else 4))
    stored = np.dstack([shown[..., :-1] * shown[..., -1:] // 255, shown[..., -1]])
    scale = np.uint16(257) if kind == "16-bit" else np.uint8(1)
    stored, path = stored.astype(np.uint8) * scale, tmp_path / "a.tif"
    if kind == "LZW":
        Image.fromarray(stored).save(path, compression="tiff_lzw")
        with tifffile.TiffFile(path, mode="r+b") as file:
            file.pages.first.tags["ExtraSamples"].overwrite(1)
    else:
        photometric = "minisblack" if kind == "grey" else "rgb"
        tifffile.imwrite(path, stored, photometric=photometric, extrasamples=["assocalpha"])
    read = recall_with_one_change(path, tmp_path / "b.tif")
    assert np.abs(read / scale - shown.ravel()).max() < 8
    stored[-1, -1, -2] = 0
    with tifffile.TiffFile(tmp_path / "b.tif") as file:
        assert file.pages.first.extrasamples == (tifffile.EXTRASAMPLE.ASSOCALPHA,)
        assert_array_equal(file.asarray(), stored)


@pytest.mark.parametrize(("photometric", "extra"), [("rgb", (0,)), ("minisblack", (0, 0, 0))])
def test_a_band_is_not_taken_for_alpha(tmp_path, photometric, extra):
    bands, path = np.dstack([GREY, GREY, GREY, np.full_like(GREY, 255)]), tmp_path / "a.tif"
    tifffile.imwrite(path, bands, photometric=photometric, extrasamples=extra)
    assert_array_equal(recall_with_one_change(path, tmp_path / "b.tif"), bands.ravel())
    with tifffile.TiffFile(tmp_path / "b.tif") as file:
        assert file.pages.first.extrasamples == extra
    with pytest.raises(InputError, match="for alpha"):
        recall_with_one_change(path, tmp_path / "b.png")


@pytest.mark.parametrize("pixels", [GREY * np.uint16(250), GREY / np.float32(7), COLOUR])
def test_a_compressed_tiff_keeps_its_depth_and_is_turned_once(read, folder, pixels):
    path = folder() / "a.tif"
    Image.fromarray(pixels).save(path, compression="tiff_lzw", tiffinfo={274: 6})
    (found,) = read(path)[0].X
    assert (found.dtype, found.tolist()) == (pixels.dtype, np.rot90(pixels, -1).ravel().tolist())


@pytest.mark.parametrize("pixels", [COLOUR * np.uint16(250), GREY.astype(">i2")])
def test_a_tiff_that_pillow_would_spoil_asks_for_the_extra(read, folder, monkeypatch, pixels):
    tifffile.imwrite(path := folder() / "a.tif", pixels, compression="zlib")
    monkeypatch.setattr("lattinet.io.pixels._BUILT_IN", ())
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    with pytest.raises(MissingExtraError, match=r"a\.tif needs another decoder.*\[tiff\]"):
        read(path)


def test_white_may_be_zero(read, folder):
    tifffile.imwrite(path := folder() / "a.tif", GREY, photometric="miniswhite")
    assert_array_equal(read(path)[0].X[0], 255 - GREY.ravel())


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_an_image_is_copied_or_keeps_its_profile_and_resolution(folder, tmp_path, suffix):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for name in "ab":
        image = Image.fromarray(GREY).convert("RGB")
        image.save(folder() / f"{name}.{suffix}", icc_profile=profile, dpi=(300, 200))
    paths = find_data(str(folder())).paths
    (batch,) = ImageReader(paths, Needs()).batches()
    with open_image_writer(tmp_path / "out", paths) as writer:
        writer.write_recalled(batch, batch.X + np.array([[0.2], [9]]))
    assert (tmp_path / f"out/a.{suffix}").read_bytes() == (folder() / f"a.{suffix}").read_bytes()
    changed = Image.open(tmp_path / f"out/b.{suffix}")
    assert (changed.mode, changed.info["icc_profile"]) == ("RGB", profile)
    assert [round(each) for each in changed.info["dpi"]] == [300, 200]
    assert np.abs(np.ravel(changed.convert("L")) - (batch.X[1] + 9.0)).max() <= 2


def test_mixed_sizes_for_a_model_that_takes_them(read, folder, tmp_path):
    batch, summary = read(folder(a_png=GREY, b_png=COLOUR[:3]), needs=Needs(any_size=True))
    assert [image.shape for image in batch.X] == [(4, 6, 3), (3, 6, 3)]
    assert "2 images of 2 sizes" in summary
    with open_image_writer(tmp_path / "out", []) as writer:
        writer.write_recalled(batch, [batch.X[0], COLOUR])
    assert_array_equal(Image.open(tmp_path / "out/b.png"), COLOUR)


def test_subfolders_that_are_not_read_are_named(read, folder):
    path = folder(a_png=GREY)
    assert "not read" not in read(path)[1]
    for name in ("cats", ".cache"):
        (path / name).mkdir()
    Image.fromarray(GREY).save(path / "cats" / "b.png")
    for given in (path, path / "*"):
        batch, summary = read(given)
        assert len(batch) == 1
        assert summary.endswith("; 1 subfolder not read (cats).")
    for given in (path / "**" / "*.png", path / "**"):
        batch, summary = read(given)
        assert len(batch) == 2
        assert "not read" not in summary


def test_images_of_one_name_do_not_replace_each_other(tmp_path):
    inputs = [str(tmp_path / name / "1.png") for name in ("cats", "dogs")]
    with (
        pytest.raises(InputError, match="would both be written"),
        open_image_writer(tmp_path / "out", inputs),
    ):
        pass
