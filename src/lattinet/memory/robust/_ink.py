"""Whether a page carries writing that the stored page lacks.

Two invoices on one form agree almost everywhere, so the searches take one for a damaged copy of
the other. But damage adds no writing: noise and blur spoil every block of a page about equally,
and a cover has no strokes.
"""

import math
from functools import reduce

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from lattinet._kernels.compile import compiled
from lattinet._kernels.lanes import WIDTH, load, singles, total
from lattinet.memory.robust._images import unit_colours
from lattinet.memory.robust._pyramid import resample

# Smaller images hold no writing. Larger ones are compared at the size of A4 at 85 dots an inch.
FEWEST_PIXELS, _MOST_PIXELS = 48**2, 850**2
# In pixels: the widest stroke, the side of a block, and the area of a speck of dust.
_STROKE, _BLOCK, _SPECK = 9, WIDTH, 10
_TURN = 0.012  # A turn by a degree moves the corners by up to this fraction of the longer side.
_FAINT = 1.0  # The energy of a block of faint writing, where black on white is 1 a pixel.
# A block is covered if its tone, relative to the page's there, is below this fraction of the usual.
_COVERED = 0.65
_RING = [(y, x) for y in range(3) for x in range(3) if (y, x) != (1, 1)]
_NEIGHBOURS = np.array([(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)])[..., None, None]


def _is_page(image: np.ndarray) -> bool:
    """Whether over half of an image is plain paper, light or dark."""
    step = math.isqrt(image.shape[0] * image.shape[1] // FEWEST_PIXELS) | 1
    grey = unit_colours(image[::step, ::step]).mean(axis=2)
    paper = np.median(np.fmin(grey, 1))
    return bool(abs(paper - 0.5) > 0.3 and np.mean(np.abs(grey - paper) < 0.06) > 0.5)


def new_ink(probe: np.ndarray, page: np.ndarray, down: float, across: float) -> float:
    """The most ink in any block that the page lacks. Damage alone should leave it below 1.

    `down` and `across` are the probe's shift, as fractions of its sides. An image that is not
    mostly paper gives 0, since a scratch on a photograph is damage.
    """
    if min(*probe.shape[:2], *page.shape[:2]) < 2 * _BLOCK or not _is_page(page):
        return 0.0
    greys = _overlaid(probe, page, np.array([down, across]))
    # Lone dark pixels are dropped. Their number tells how many pairs of them to expect.
    squares = sliding_window_view(np.pad(greys, [(0, 0), (1, 1), (1, 1)], "edge"), (3, 3), (1, 2))
    specks = (reduce(np.minimum, (squares[..., y, x] for y, x in _RING)) - greys).clip(0)
    dust = 0.25 * _BLOCK**2 * max(specks[0].mean() - specks[1].mean(), 0)
    greys = ndimage.gaussian_filter(greys + specks, (0, 0.6, 0.6))
    # The black top-hat keeps strokes, and drops shadows and covers. Dark bands are not paper.
    papers = _filtered(np.minimum, _filtered(np.maximum, greys, _STROKE), _STROKE)
    inks = (papers - greys) * _filtered(np.minimum, papers[1:] > 0.5, _STROKE + 4)
    # At its edges a scan has dark lines, and writing that a turn brought into the frame.
    edge = math.ceil(_TURN * max(inks.shape)) + 2
    inks[0, :edge] = inks[0, -edge:] = inks[0, :, :edge] = inks[0, :, -edge:] = 0
    whole_blocks = (0, 0), *((0, -side % _BLOCK) for side in inks.shape[1:])
    greys, inks = np.pad(greys, whole_blocks, "edge"), np.pad(inks, whole_blocks)
    seen = np.ascontiguousarray(_blocks(inks[0]))
    near = _matches(seen, inks[1])
    stored = near[..., 0, :]
    energies = np.square(stored).sum(axis=-1)
    written = energies >= min(energies.max() / 20, _FAINT)
    gain = np.quantile(seen[written].max(axis=1) / (stored[written].max(axis=1) + 1e-9), 0.9)

    # A regression on the match and its four neighbours allows for blur and fractions of a pixel.
    terms = np.insert(near, 0, 1, axis=2)
    weights = np.linalg.solve(terms @ terms.mT + 1e-3 * np.eye(6), terms @ seen[..., None])
    misfit = _energy(seen - (weights.astype(np.float32).mT @ terms)[..., 0, :])
    # Erased writing fits badly too, so a misfit counts only as far as there is extra ink.
    new = np.minimum(misfit, 2 * _energy((seen - gain * stored).clip(0)))

    # Blocks that match show what the damage does. If all are rewritten, the ink between the
    # page's strokes shows the noise. Each limit adds a fraction of a written block's energy.
    noise = np.median(_energy((seen - gain * near.max(axis=2))[written].clip(0)))
    typical = max(gain**2 * np.median(energies[written]), _FAINT)
    usual, most = np.quantile(misfit[written], [0.3, 0.75])
    # Where most blocks match exactly, as in a file that was never printed, one digit counts.
    slack = min(0.03, 0.003 + 50 * most / typical) * np.maximum(typical, gain**2 * energies)
    limit = dust + np.minimum(8 * usual + slack, 10 * noise + 0.1 * typical)

    tones = np.divide(*(np.median(_blocks(grey)[..., ::7], axis=-1) + 0.01 for grey in greys))
    covered = ndimage.maximum_filter(tones < _COVERED * np.quantile(tones, 0.75), 3)
    return float((new / limit)[~covered].max(initial=0))


def _overlaid(probe: np.ndarray, page: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """The area that both show, dark on light, and at one size."""
    sides = np.minimum(probe.shape[:2], page.shape[:2])
    size = (sides * min(1, math.sqrt(_MOST_PIXELS / sides.prod()))).astype(int)
    shift = np.rint(shift * size).astype(int)
    height, width = size - abs(shift)
    seen, stored = unit_colours(probe), unit_colours(page)
    if stored.mean() < 0.5:
        seen, stored = 1 - seen, 1 - stored
    # Dense black specks would hide the writing. Most strokes survive the loss of pure black.
    if _black_runs(seen) > _black_runs(stored) + 0.06:
        seen = np.where(seen == 0, 1, seen)
    greys = np.empty((2, height, width), np.float32)
    for grey, image, move in zip(greys, (seen, stored), (shift, -shift), strict=True):
        top, left = move.clip(0)
        whole = resample(np.fmin(image, 1).mean(axis=2), *size.tolist())  # NaN becomes paper.
        grey[:] = whole[top : top + height, left : left + width]
    return greys


def _filtered(extreme: np.ufunc, images: np.ndarray, side: int) -> np.ndarray:
    """The least or greatest value in a square around each pixel. SciPy's is five times slower."""
    (_, height, width), reach = images.shape, side // 2
    images = np.pad(images, [(0, 0), (reach, reach), (reach, reach)], "edge")
    images = reduce(extreme, (images[:, y : y + height] for y in range(side)))
    return reduce(extreme, (images[..., x : x + width] for x in range(side)))


def _black_runs(image: np.ndarray) -> float:
    """How many runs of pure black start, for each pixel."""
    return float(np.mean((image[::4, 1:] == 0) & (image[::4, :-1] > 0)))


def _matches(blocks: np.ndarray, page: np.ndarray) -> np.ndarray:
    """The page's square under each block, and its four neighbours, after the best small warp."""
    reach = math.ceil(_TURN * max(page.shape))
    page, sides = np.pad(page, 2 * reach + 1), page.shape
    corners = _BLOCK * np.indices(blocks.shape[:2])
    y, x = (corners - corners.mean(axis=(1, 2), keepdims=True)) / (max(sides) / 2)
    # Each of these moves a block by up to a pixel: a turn, two shifts and two stretches.
    zero, one = np.zeros_like(x), np.ones_like(x)
    warps = np.array([(x, -y), (one, zero), (zero, one), (y, zero), (zero, x)])

    def places(shifts: np.ndarray) -> np.ndarray:
        return corners + 2 * reach + 1 + shifts.round().astype(int).clip(-2 * reach, 2 * reach)

    def best(candidates: np.ndarray) -> np.ndarray:
        return candidates[_products(blocks, page, places(candidates)).argmax()]

    shifts = best(np.multiply.outer(sorted(range(-reach, reach + 1), key=abs), warps[0]))
    for step in 2, 1, 1, 0.5, 0.5:
        for warp in step * warps:
            shifts = best(np.array([shifts, shifts + warp, shifts - warp]))
    tops, lefts = places(shifts.round() + _NEIGHBOURS).transpose(1, 2, 3, 0)
    return sliding_window_view(page, (_BLOCK, _BLOCK))[tops, lefts].reshape(*tops.shape, -1)


@compiled
def _products(blocks: np.ndarray, page: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """For each placing of the blocks' corners on the page, the sum of their products with it."""
    products = np.zeros(len(candidates))
    for index, y, x in np.ndindex(len(candidates), *blocks.shape[:2]):
        top, left, sums = candidates[index, 0, y, x], candidates[index, 1, y, x], singles(0)
        for line in range(_BLOCK):
            sums += load(blocks[y, x], line) * load(page[top + line, left:], 0)
        products[index] += total(sums)
    return products


def _blocks(image: np.ndarray) -> np.ndarray:
    """Cut an image into a grid of flattened squares."""
    squares = sliding_window_view(image, (_BLOCK, _BLOCK))[::_BLOCK, ::_BLOCK]
    return squares.reshape(*squares.shape[:2], -1)


def _energy(blocks: np.ndarray) -> np.ndarray:
    """Each block's sum of squares, less the few largest, which one speck could account for."""
    return np.sort(np.square(blocks))[..., :-_SPECK].sum(axis=-1)
