"""Patterns to store, and ways to damage them, for the restoration and scans benchmarks.

A damage takes clean rows and a random generator. Images are square, with values in [0, 1].
"""

import io
import itertools
import math

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from sklearn.datasets import load_sample_images


def patches(photographs, n_patches, side, rng):
    """Cut grey 8-bit patches, scaled to [0, 1], whose standard deviation is above 0.05."""
    greys = [np.asarray(Image.fromarray(photo).convert("L")) / 255 for photo in photographs]
    found = []
    while len(found) < n_patches:
        grey = greys[rng.integers(len(greys))]
        top, left = rng.integers(np.array(grey.shape) - side)
        patch = grey[top : top + side, left : left + side]
        if patch.std() > 0.05:
            found.append(patch.ravel())
    return np.array(found)


def sample_patches(n_patches, side, rng):
    return patches(load_sample_images().images, n_patches, side, rng)


def pages(n_pages, shape, font, words, rng, blank=1):
    """Set random words in lines, as 8-bit images. Every `blank`th line is a page's own.

    The other lines are the same on every page, as those of a form are.
    """
    (height, width), line, sprites = shape, round(1.3 * font.size), []
    for word in words:
        sprite = Image.new("L", (round(font.getlength(word + " ")), line), 255)
        ImageDraw.Draw(sprite).text((0, 0), word, font=font, fill=0)
        sprites.append(np.asarray(sprite))
    sheets = np.full((n_pages, height, width), 255, np.uint8)
    for number, top in enumerate(range(height // 16, height - height // 16 - line, line)):
        picks = rng.integers(
            len(words), size=(1 if number % blank else n_pages, width // font.size)
        )
        for sheet, chosen in zip(
            sheets, np.broadcast_to(picks, (n_pages, picks.shape[1])), strict=True
        ):
            text = np.hstack([sprites[index] for index in chosen])[:, : width - width // 8]
            sheet[top : top + line, width // 16 :][:, : text.shape[1]] = text
    return sheets


def shifted(images, shares):
    """Move each image down and across by these shares of its sides, with cubic splines."""
    return np.array(
        [
            ndimage.shift(1.0 * image, (*share * image.shape[:2], 0)[: image.ndim], mode="nearest")
            for image, share in zip(images, shares, strict=True)
        ]
    )


def replace(share, source):
    """Replace a share of the cells by a constant, or by what another damage gives."""
    return lambda X, rng: np.where(
        rng.random(X.shape) < share, source(X, rng) if callable(source) else source, X
    )


def salt_and_pepper(share):
    return replace(share, lambda X, rng: rng.integers(2, size=X.shape))


def gaussian(deviation):
    return lambda X, rng: X + rng.normal(0, deviation, X.shape)


def chain(*damages):
    def damage(X, rng):
        for step in damages:
            X = step(X, rng)
        return X

    return damage


def clip(X, rng):
    return X.clip(0, 1)


def uniform(X, rng):
    return rng.random(X.shape)


def shuffled(X, rng):
    return rng.permuted(X, axis=0)


def cover(share, source):
    """Replace the first cells by a constant, or by what another damage gives."""
    return lambda X, rng: np.where(
        np.arange(X.shape[1]) < share * X.shape[1],
        source(X, rng) if callable(source) else source,
        X,
    )


def on_images(change):
    def damage(X, rng):
        side = math.isqrt(X.shape[1])
        return np.array([change(row.reshape(side, side), rng).ravel() for row in X])

    return damage


def _jpeg(image, rng):
    file = io.BytesIO()
    Image.fromarray(np.uint8(np.rint(255 * image))).save(file, "JPEG", quality=10)
    return np.asarray(Image.open(file)) / 255


def _stripes(image, rng):
    return np.where(np.arange(len(image)) % 3 == 0, image, rng.random(len(image)))


STANDARD = {
    "30% set to 0": replace(0.3, 0),
    "90% set to 0": replace(0.9, 0),
    "30% set to 1": replace(0.3, 1),
    "90% set to 1": replace(0.9, 1),
    "times a uniform factor": lambda X, rng: X * rng.random(X.shape),
    "salt and pepper 30%": salt_and_pepper(0.3),
    "salt and pepper 70%": salt_and_pepper(0.7),
    "salt and pepper 90%": salt_and_pepper(0.9),
    "Gaussian 0.1, clipped": chain(gaussian(0.1), clip),
    "Gaussian 0.3, clipped": chain(gaussian(0.3), clip),
    "Gaussian 0.1, salt and pepper 30%": chain(gaussian(0.1), clip, salt_and_pepper(0.3)),
    "first 60% uniform noise": cover(0.6, uniform),
    "shifted by 0.2": lambda X, rng: X + rng.choice([-0.2, 0.2], (len(X), 1)),
    "75% missing": replace(0.75, np.nan),
    "90% set to 0, Gaussian 0.02": chain(replace(0.9, 0), gaussian(0.02)),
}

FURTHER = {
    "gain 0.5, offset 0.3": lambda X, rng: 0.5 * X + 0.3,
    "gain 1.8, clipped": lambda X, rng: (1.8 * X).clip(0, 1),
    "gain 0.6, Gaussian 0.05": chain(lambda X, rng: 0.6 * X, gaussian(0.05)),
    "gain 0.6, salt and pepper 50%": chain(lambda X, rng: 0.6 * X + 0.1, salt_and_pepper(0.5)),
    "times 255": lambda X, rng: 255 * X,
    "gamma 2.2": lambda X, rng: X**2.2,
    "gamma 0.4": lambda X, rng: X**0.4,
    "negative": lambda X, rng: 1 - X,
    "blur 1": on_images(lambda image, rng: ndimage.gaussian_filter(image, 1)),
    "blur 2": on_images(lambda image, rng: ndimage.gaussian_filter(image, 2)),
    "3 x 3 minimum filter": on_images(lambda image, rng: ndimage.minimum_filter(image, 3)),
    "JPEG, quality 10": on_images(_jpeg),
    "4 grey levels": lambda X, rng: np.rint(3 * X) / 3,
    "thresholded at its median": lambda X, rng: 1.0 * (np.median(X, axis=1)[:, None] < X),
    "half covered in grey": cover(0.5, 0.5),
    "40% covered by a mirror image": cover(0.4, lambda X, rng: np.roll(X, 1, 0)[:, ::-1]),
    "half covered, Gaussian 0.1": chain(cover(0.5, 0.0), gaussian(0.1)),
    "shifted, 30% uniform noise": chain(lambda X, rng: X + 0.15, replace(0.3, uniform)),
    "two thirds striped": on_images(_stripes),
    "banding 0.1": on_images(lambda image, rng: image + rng.normal(0, 0.1, (len(image), 1))),
    "lit from one side": on_images(lambda image, rng: image * np.linspace(0.5, 1, len(image))),
    "80% uniform noise": replace(0.8, uniform),
    "speckle 0.4": lambda X, rng: X * rng.normal(1, 0.4, X.shape),
    "Poisson, 10 photons": lambda X, rng: rng.poisson(10 * X) / 10,
    "Cauchy 0.1": lambda X, rng: X + 0.1 * rng.standard_cauchy(X.shape),
}

TABULAR = {
    "Gaussian, 0.1 deviations": lambda X, rng: X + rng.normal(0, 0.1, X.shape) * X.std(0),
    "Gaussian, 0.4 deviations": lambda X, rng: X + rng.normal(0, 0.4, X.shape) * X.std(0),
    "each cell off by 5%": lambda X, rng: X * rng.normal(1, 0.05, X.shape),
    "30% set to 0": replace(0.3, 0),
    "30% from other rows": replace(0.3, shuffled),
    "30% times 100": replace(0.3, lambda X, rng: 100 * X),
    "half missing": replace(0.5, np.nan),
    "gain 1.3": lambda X, rng: 1.3 * X,
    "0.1 deviations, 20% set to -999": chain(
        lambda X, rng: X + rng.normal(0, 0.1, X.shape) * X.std(0), replace(0.2, -999)
    ),
}

BINARY = {
    "20% flipped": replace(0.2, lambda X, rng: 1 - X),
    "35% flipped": replace(0.35, lambda X, rng: 1 - X),
    "70% set to 0": replace(0.7, 0),
    "70% set to 1": replace(0.7, 1),
    "Gaussian 1": gaussian(1),
    "80% missing": replace(0.8, np.nan),
}


def invoices(n_invoices, font, rng, fields=7):
    """Fill in one form, as 8-bit A4 images. They differ in their first `fields` fields."""
    unit = font.size
    form = Image.new("L", (40 * unit, 56 * unit), 255)
    draw = ImageDraw.Draw(form)
    draw.rectangle((3 * unit, 3 * unit, 37 * unit, 6 * unit), fill=60)
    draw.text((4 * unit, 4 * unit), "NORTHERN SUPPLIES - INVOICE", font=font, fill=255)
    labels = ["Total due", "Invoice number", "Customer", "Order", "Goods", "Carriage", "Tax"]
    for line, label in enumerate(labels):
        top = (9 + 3 * line) * unit
        draw.rectangle((3 * unit, top, 37 * unit, top + 3 * unit), outline=0)
        draw.text((4 * unit, top + unit), label, font=font, fill=0)
    terms = "Payment is due within thirty days of the date of this invoice, by transfer"
    for line in range(12):
        words = " ".join(np.roll(terms.split(), 3 * line)[:11])
        draw.text((3 * unit, (34 + 1.5 * line) * unit), words, font=font, fill=0)
    sheets = [form.copy() for _ in range(n_invoices)]
    for sheet, line in itertools.product(sheets, range(len(labels))):
        value = rng.integers(10_000, 100_000) if line < fields else 12_345 + 1111 * line
        ImageDraw.Draw(sheet).text((28 * unit, (10 + 3 * line) * unit), str(value), 0, font)
    return np.array(sheets)
