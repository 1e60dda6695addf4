"""Stacks of images, shifted, resized and named."""

import numpy as np
import pytest
from PIL import Image, ImageFont
from scipy import ndimage
from sklearn.datasets import load_digits, load_sample_images

import lattinet
from benchmarks import damages
from lattinet import InputError, RobustMemory
from lattinet.memory.robust import _correlation, _pyramid
from tests.oracles import robust as oracle


def _pages(size, shape=(160, 120), blank=1):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("etaoinshrdlu"), 2 + word % 6)) for word in range(200)]
    return damages.pages(size, shape, ImageFont.load_default(9), words, rng, blank)


def _tiles(which):
    """54 colour tiles of a photograph, which do not overlap."""
    photograph = load_sample_images().images[which][-384:, :576]
    return photograph.reshape(6, 64, 9, 64, 3).swapaxes(1, 2).reshape(-1, 64, 64, 3)


def _resized(image, zoom):
    size = round(zoom * image.shape[1]), round(zoom * image.shape[0])
    return np.asarray(Image.fromarray(image).resize(size))


@pytest.fixture(scope="module", params=["pages", "photographs"])
def stored(request):
    if request.param == "pages":
        images = _pages(120) / 255
    else:
        images = damages.sample_patches(60, 64, np.random.default_rng(1)).reshape(-1, 64, 64)
    return images, RobustMemory().fit(images)


def test_shifted_and_damaged_images_are_restored(stored):
    (images, memory), rng, right = stored, np.random.default_rng(0), []
    for damage in damages.STANDARD.values():
        clean = rng.permutation(images)[:4]
        probes = damages.shifted(clean, rng.uniform(-0.03, 0.03, (4, 2))).clip(0, 1)
        recalled = memory.recall(damage(probes.reshape(4, -1), rng).reshape(clean.shape))
        right.append((recalled == clean).all(axis=(1, 2)).mean())
    assert np.mean(right) >= 0.95
    assert min(right) >= 0.75


def test_the_shift_is_measured_to_a_fraction_of_a_pixel(stored):
    (images, memory), rng = stored, np.random.default_rng(0)
    shares = rng.uniform(-0.05, 0.05, (10, 2))
    records = memory.explain(damages.shifted(images[:10], shares))
    assert [record.pattern for record in records if record.recognised] == list(range(10))
    found = [(record.down, record.across) for record in records]
    assert np.allclose(found, shares * images.shape[1:], atol=0.3)


def test_an_image_in_place_gets_the_plain_search(stored):
    images, memory = stored
    records = memory.explain([images[3], 0.5 * images[8] + 0.1, 1 - images[9]])
    assert [record.pattern for record in records if record.recognised] == [3, 8, 9]
    assert [record.damage for record in records] == ["none", *["a change of tone"] * 2]


def test_an_answer_depends_on_its_own_image_alone(stored):
    (images, memory), rng = stored, np.random.default_rng(0)
    probes = damages.shifted(images[:4], rng.uniform(-0.03, 0.03, (4, 2)))
    probes[2], probes[3] = rng.normal(probes[2], 1), probes[3, ::-1]
    other = RobustMemory(n_jobs=3).fit(images[:7]).partial_fit(images[7:])
    alone = np.hstack([memory.identify(probe.reshape(1, -1)) for probe in probes])
    assert np.array_equal(other.identify(probes), alone)


@pytest.mark.parametrize(("size", "blank"), [(1, 1), (1, 2), (1, 6), (20, 1), (20, 6)])
def test_pages_that_share_a_background_are_strangers(size, blank):
    rng = np.random.default_rng(0)
    pages, strangers = np.split(_pages(size + 20, blank=blank), [size])
    scans = rng.normal(damages.shifted(strangers, rng.uniform(-0.03, 0.03, (20, 2))), 10)
    memory = RobustMemory().fit(pages)
    for probes in strangers, scans:
        assert (memory.identify(probes)[1] < 0).all()
        assert np.array_equal(memory.recall(probes), probes)
    assert (memory.recall(np.roll(pages, 2, axis=2)) == pages).all()


def test_other_photographs_are_strangers():
    strangers = np.vstack([_tiles(1), _tiles(0)[:, ::-1]])
    records = RobustMemory().fit(_tiles(0)).explain(strangers)
    assert np.mean([record.kept for record in records]) >= 0.98


@pytest.mark.parametrize("zoom", [0.5, 0.8, 3])
def test_a_copy_at_another_size_gives_the_original(zoom):
    for images in _pages(30), _tiles(0)[:30]:
        copies = [_resized(np.roll(image, 1, axis=0), zoom) for image in images[::5]]
        assert np.array_equal(RobustMemory().fit(images).recall(copies), images[::5])


def test_a_blurred_page_is_known_on_a_coarser_grid():
    pages = _pages(30)
    blurred = ndimage.gaussian_filter(np.roll(pages[:5], 2, axis=1), (0, 1.3, 1.3))
    assert np.array_equal(RobustMemory().fit(pages).recall(blurred), pages[:5])


def test_a_picture_that_was_saved_twice_is_still_recognised():
    tiles = _tiles(0)[40:]
    memory = RobustMemory().fit(np.vstack([tiles, tiles, tiles | 1]))
    found, evidence = memory.identify(np.roll(tiles, 2, axis=1))
    assert (found % len(tiles)).tolist() == list(range(len(tiles)))
    assert (evidence > 0).all()


def test_mixed_sizes_and_channels_come_back_whole_and_by_name(tmp_path):
    tiles = _tiles(0)[45:]
    images = [*tiles[:3], _resized(tiles[3], 1.5), tiles[4, :40], tiles[5, ..., 0]]
    memory = RobustMemory().fit(images[:4], names=list("abcd")).partial_fit(images[4:])
    lattinet.save(memory, tmp_path / "memory")
    memory = lattinet.load(tmp_path / "memory")
    probes = [np.roll(image, 1, axis=1) for image in images]
    np.testing.assert_equal(memory.recall([*probes, tiles[8, :30]]), [*images, tiles[8, :30]])
    np.testing.assert_equal(memory.recall(images), images)
    reasons = [record.reason for record in memory.explain([tiles[0, ..., 1], images[3], probes[5]])]
    assert reasons[0].startswith("a")
    assert reasons[1] == "d, undamaged"
    assert reasons[2].startswith("stored pattern 5, shifted in pixels by 1 right")


def test_stacks_and_rows_each_give_their_own_form():
    digits = load_digits().images[:50]
    holed = np.where(np.eye(8), np.nan, digits)
    for memory in RobustMemory().fit(digits), RobustMemory().fit(digits.reshape(50, -1)):
        assert np.array_equal(memory.recall(holed), digits)
        assert np.array_equal(memory.recall(holed.reshape(50, -1)), digits.reshape(50, -1))


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e290, 0), (1, 2**40)])
def test_the_scale_of_the_pixels_does_not_matter(scale, shift):
    images = scale * _tiles(0)[45:].astype(np.int64) + shift
    assert np.array_equal(RobustMemory().fit(images).recall(np.roll(images, 2, axis=2)), images)


def test_blank_and_tiny_probes_get_an_answer():
    memory = RobustMemory().fit([*_tiles(0)[:3], np.zeros((64, 64, 3))])
    probes = [np.full((64, 64), np.nan), np.ones((1, 1)), np.eye(2, 300), np.eye(64)]
    assert np.isfinite(memory.identify(probes)[1]).all()


def test_faulty_images_are_refused():
    tiles = _tiles(0)[:3]
    memory = RobustMemory().fit(tiles)
    for probes, words in (
        (tiles[0], "one image"),
        ([tiles[0], np.full((5, 5), np.inf)], "row 1"),
        (tiles[None], "cannot be read"),
        (np.ones((1, 64, 64, 7)), "7 channels"),
    ):
        with pytest.raises(InputError, match=words):
            memory.recall(probes)
    with pytest.raises(InputError, match="2 names for 3"):
        memory.fit(tiles, names=["a", "b"])


def _plane(detail, level):
    rows = detail[level["start"] :][: level["height"] * level["stride"]]
    return rows.reshape(level["height"], -1)[:, : level["width"]]


def test_the_detail_equals_its_oracle():
    image = np.float32(load_sample_images().images[0][200:290, 100:230] / 255)
    image[np.random.default_rng(0).random(image.shape) < 0.1] = np.nan
    levels, bands = _pyramid.plan(80, 100), [(0.2, 0.4, 0.3)]
    assert levels[["height", "width", "limit"]].tolist() == [(29, 36, 3), (57, 72, 5), (80, 100, 6)]
    weights = np.where((image >= 0.2) & (image <= 0.4), 0.3, image == image)
    planes = np.nansum(weights * image, axis=2), weights.sum(axis=2)
    detail = _pyramid.detail_of(image, bands, levels)
    for level in levels[::-1]:
        planes = [oracle.resample(plane, level["height"], level["width"]) for plane in planes]
        assert np.allclose(_plane(detail, level), oracle.detail(*planes), atol=0.02)


def test_the_correlations_equal_their_oracles():
    rng, (level,) = np.random.default_rng(0), _pyramid.plan(24, 30)
    planes = np.rint(100 * ndimage.gaussian_filter(rng.normal(size=(2, 24, 30)), (0, 1, 1)))
    stored, probe = np.zeros((2, level["length"]), np.int8), np.zeros(level["length"], np.float32)
    _plane(stored[0], level)[:], _plane(stored[1], level)[:] = planes
    _plane(probe, level)[:] = seen = oracle.moved(planes[0], 1.3, -0.6)
    matches = np.array([(0, 0, 0, 0), (1, 0, 0, 0)], _correlation.MATCH)
    _correlation.climb(probe, stored, np.array([2.0, 1.0]), level, matches[:1])

    def peak(shifts):
        heights = [np.sum(seen * oracle.moved(planes[0], *shift)) for shift in shifts]
        parabola = np.polyfit([-1, 0, 1], heights, 2)
        offset = -parabola[1] / parabola[0] / 2
        return offset, np.polyval(parabola, offset) - heights[1] / 2

    down, first = peak([(0, -1), (1, -1), (2, -1)])
    across, second = peak([(1, -2), (1, -1), (1, 0)])
    assert matches[0].item() == pytest.approx((0, 1 + down, across - 1, (first + second) / 2), 1e-4)

    matches[1] = 1, -1.75, 0.2, 0
    placed = [oracle.moved(planes[index], *shift) for index, *shift, _ in matches.tolist()]
    units = np.array([plane.ravel() / np.linalg.norm(plane) for plane in (seen, *placed)])
    found = _correlation.overlay(probe, stored, level, matches)
    assert np.allclose(found, units[:2] @ units[1:].T, atol=1e-5)


def test_a_page_that_differs_in_one_word_is_not_taken_for_another():
    pages = np.repeat(_pages(1, (400, 300)), 12, axis=0)
    pages[:, 8:20, 200:230] = _pages(12)[:, 10:22, 10:40]
    strangers = np.vstack([pages[8:], np.roll(pages[8:], 3, axis=1)])
    assert np.array_equal(RobustMemory().fit(pages[:8]).recall(strangers), strangers)


def _scanned(pages, change, rng):
    shifted = damages.shifted(pages / 255, rng.uniform(-0.03, 0.03, (len(pages), 2))).clip(0, 1)
    return np.array([change(page, rng) for page in shifted])


def _covered(page, rng):
    page[400:470, 100:250] = 0
    return page


_SCANNERS = {
    "clean": lambda page, rng: page,
    "noisy": damages.gaussian(0.05),
    "dusty": damages.salt_and_pepper(0.001),
    "turned": lambda page, rng: ndimage.rotate(page, 0.4, reshape=False, order=1, mode="nearest"),
    "enlarged": lambda page, rng: ndimage.zoom(page, 1.3, order=1),
    "shaded": lambda page, rng: page * np.linspace(0.6, 1, page.shape[1]),
    "covered": _covered,
}


@pytest.fixture(scope="module")
def invoices():
    return damages.invoices(4, ImageFont.load_default(12), np.random.default_rng(0), fields=3)


@pytest.mark.parametrize("scanner", _SCANNERS)
def test_one_stored_invoice_replaces_its_own_scan_and_no_other_invoice(invoices, scanner):
    memory = RobustMemory().fit(invoices[:1])
    scans = _scanned(invoices[:2], _SCANNERS[scanner], np.random.default_rng(1))
    np.testing.assert_equal(list(memory.recall(scans)), [invoices[0], scans[1]])


@pytest.mark.parametrize("shape", [(672, 480), (672 * 480,)])
@pytest.mark.parametrize("paper", ["light", "dark"])
def test_an_invoice_is_kept_among_a_few_other_pages(invoices, shape, paper):
    pages = np.vstack([_pages(2, invoices.shape[1:]), invoices[:2]]).reshape(-1, *shape)
    *stored, other = pages if paper == "light" else 255 - pages
    memory = RobustMemory().fit(np.array(stored))
    assert np.array_equal(memory.recall(other[None]), other[None])
    reason = "not recognised; it is like stored pattern 2, but has other writing; left as it was"
    assert memory.explain(other[None])[0].reason == reason
    assert np.array_equal(memory.set_params(strangers="nearest").recall(other[None])[0], stored[2])


def test_a_blank_form_or_one_changed_digit_does_not_lose_the_writing(invoices):
    blank, altered = invoices[:1].copy(), invoices[:1].copy()
    blank[:, 118:136, 330:400] = 255
    altered[:, 118:136, 336:343] = invoices[0, 262:280, 350:357]
    for stored, probe in (blank, invoices[:1]), (invoices[:1], altered):
        assert np.array_equal(RobustMemory().fit(stored).recall(probe), probe)


def test_a_scratch_on_a_photograph_is_damage():
    photograph = load_sample_images().images[0][None, :256, 100:356]
    scratched = np.where(np.eye(256, dtype=bool)[..., None], 0, photograph)
    assert np.array_equal(RobustMemory().fit(photograph).recall(scratched), photograph)


def test_the_constants_behind_a_saved_answer_are_pinned():
    """A change here changes what saved models answer, and so needs a new format version."""
    rng = np.random.RandomState(0)
    images = ndimage.gaussian_filter(rng.normal(size=(40, 48, 48)), (0, 1, 1))
    probes = np.roll(images[27:33], 1, axis=1) + rng.normal(0, 0.2, (6, 48, 48))
    memory = RobustMemory().fit(images[:30])
    assert memory.identify(probes[:3])[1] == pytest.approx([209.16, 261.80, 268.54], abs=0.5)
    assert memory._test.thresholds == pytest.approx((43.82, 0.8), abs=0.01)
    table = rng.normal(size=(300, 8)) @ rng.normal(size=(8, 8))
    assert RobustMemory().fit(table)._test.thresholds == pytest.approx((10.24, 2.86), abs=0.01)


def test_changes_are_counted_at_an_image_s_own_size():
    rng = np.random.default_rng(0)
    *usual, icon = (ndimage.gaussian_filter(rng.random((n, n)), 1) for n in (*[64] * 9, 24))
    memory, spotted = RobustMemory().fit([*usual, icon]), icon.copy()
    spotted[3, 4:7] = 0.6
    own, enlarged = memory.explain(
        [spotted, ndimage.zoom(icon, (3, 4), grid_mode=True, mode="nearest")]
    )
    assert (own.pattern, own.changed, own.resized_from) == (9, 3, None)
    assert (enlarged.pattern, enlarged.changed, enlarged.resized_from) == (9, 0, (72, 96))
    assert "stored pattern 9, resized from 96 x 72" in str(enlarged)


def test_one_image_of_another_size_is_refused_with_a_remedy():
    memory = RobustMemory().fit(np.random.default_rng(0).random((3, 20, 20)))
    with pytest.raises(InputError, match=r"\[image\]"):
        memory.recall(np.zeros((30, 25)))
