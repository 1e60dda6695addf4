"""RobustMemory on shifted scans, beside phase correlation and normalised cross-correlation."""

import itertools
import time
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import pandas as pd
import skimage.data
from matplotlib import get_data_path
from PIL import Image, ImageFont
from scipy import fft, ndimage
from sklearn.datasets import load_breast_cancer, load_digits, load_sample_images

from benchmarks import damages
from benchmarks.harness import duration, print_table, race
from lattinet import RobustMemory

STORED, NEW, PROBES, SHIFT = 1000, 300, 10, 0.03
STORED_PHOTOGRAPHS = "astronaut camera coffee chelsea coins rocket brick immunohistochemistry"
OTHER_PHOTOGRAPHS = "grass gravel retina hubble_deep_field cell"


def pages(size, rng, shape=(208, 160), points=8, blank=1):
    """The words of Python's own manual, in DejaVu Serif."""
    font = ImageFont.truetype(Path(get_data_path(), "fonts/ttf/DejaVuSerif.ttf"), points)
    words = [word for word in " ".join(topics.values()).split() if word.isalpha()][:2000]
    return damages.pages(size, shape, font, words, rng, blank)


def crops(photographs, size, rng, side=128):
    """Grey squares from a fifth to a half of a photograph's height, scaled to one size."""
    greys, found = [Image.fromarray(photograph).convert("L") for photograph in photographs], []
    while len(found) < size:
        grey = greys[rng.integers(len(greys))]
        reach = int(rng.uniform(0.2, 0.5) * min(grey.size))
        left, top = rng.integers(np.array(grey.size) - reach)
        crop = np.asarray(grey.resize((side, side), box=(left, top, left + reach, top + reach)))
        if crop.std() > 0.05 * 255:
            found.append(crop)
    return np.array(found)


def collections():
    """Each collection's stored images, and clean new ones."""
    rng = np.random.default_rng(0)
    stored, others = (
        [getattr(skimage.data, name)() for name in names.split()]
        for names in (STORED_PHOTOGRAPHS, OTHER_PHOTOGRAPHS)
    )
    others += load_sample_images().images
    return {
        "Pages": np.split(pages(STORED + NEW, rng), [STORED]),
        "Photographs": [crops(stored, STORED, rng), crops(others, NEW, rng)],
    }


class Correlator:
    """The best correlation over the whole-pixel shifts within reach, as one matrix product.

    That is quicker than an inverse FFT for each pair, and more often right, since no far peak
    can win. With `phase`, every frequency is first scaled to 1. A missing pixel gets the mean.
    """

    def __init__(self, images, phase):
        self.phase = phase
        self.stored = self._prepared(images).reshape(len(images), -1)

    def _prepared(self, images):
        images = np.float32(images)
        images = np.nan_to_num(images - np.nanmean(images, axis=(1, 2), keepdims=True), copy=False)
        if self.phase:
            spectra = fft.rfft2(images, workers=-1)
            return fft.irfft2(spectra / (np.abs(spectra) + 1e-9), images.shape[1:], workers=-1)
        return images / (np.linalg.norm(images, axis=(1, 2), keepdims=True) + 1e-9)

    def identify(self, probes):
        reaches = np.rint(SHIFT * np.array(probes.shape[1:])).astype(int)
        shifts = list(itertools.product(*(range(-reach, reach + 1) for reach in reaches)))
        moved = (
            np.array([np.roll(probe, shift, (0, 1)).ravel() for shift in shifts])
            for probe in self._prepared(probes)
        )
        return np.array([(self.stored @ each.T).max(axis=1).argmax() for each in moved])


def scanned(images, size, damage, rng):
    """Give some images' indices, and those images shifted and then damaged."""
    truth = rng.integers(len(images), size=size)
    probes = damages.shifted(images[truth] / 255, rng.uniform(-SHIFT, SHIFT, (size, 2))).clip(0, 1)
    return truth, damage(probes.reshape(size, -1), rng).reshape(probes.shape)


def restored(memory, images, truth, probes):
    """Whether `recall`, with its defaults, gives each original."""
    pairs = zip(memory.recall(probes), images[truth], strict=True)
    return [np.array_equal(found, image) for found, image in pairs]


def identification(name, images):
    rng, memory = np.random.default_rng(1), RobustMemory().fit(images)
    peers, scores = [Correlator(images, phase) for phase in (True, False)], []

    def rows():
        for kind, damage in damages.STANDARD.items():
            truth, probes = scanned(images, PROBES, damage, rng)
            right = [memory.identify(probes)[0] == truth, restored(memory, images, truth, probes)]
            right += [peer.identify(probes) == truth for peer in peers]
            scores.append(100 * np.mean(right, axis=1))
            yield [kind, *(f"{score:.0f}" for score in scores[-1])]
        yield ["**Mean**", *(f"**{score:.1f}**" for score in np.mean(scores, axis=0))]

    title = f"{name}, {images.shape[2]} x {images.shape[1]}, shifted and damaged: right, %"
    print_table(title, ["Damage", "Identified", "Restored", "Phase correlation", "NCC"], rows())


def other_changes(sets):
    """Harder scans, of the same collections and of two more."""
    rng = np.random.default_rng(2)
    stores = {name: stored for name, (stored, _) in sets.items()}
    stores["Forms"] = pages(200, rng, blank=6)
    stores["A4 at 100 dpi"] = pages(50, rng, (1169, 827), 14)
    changes = {
        "Half the size": lambda image: ndimage.zoom(ndimage.gaussian_filter(image, 0.7), 0.5),
        "1.5 times the size": lambda image: ndimage.zoom(image, 1.5, order=1),
        "Blur 1": lambda image: ndimage.gaussian_filter(image, 1),
        "Turned by 0.3 degrees": lambda image: _turned(image, 0.3),
        "Turned by 1 degree": lambda image: _turned(image, 1),
    }
    memories = {name: RobustMemory().fit(images) for name, images in stores.items()}

    def share(name, change):
        size = 4 if name.startswith("A4") else 20
        truth, probes = scanned(stores[name], size, damages.gaussian(0.05), rng)
        right = restored(memories[name], stores[name], truth, [change(each) for each in probes])
        return f"{100 * np.mean(right):.0f}"

    rows = ([kind, *(share(name, change) for name in stores)] for kind, change in changes.items())
    print_table("Shifted, with noise of 0.05, and then changed: restored, %", ["", *stores], rows)


def _turned(image, degrees):
    return ndimage.rotate(image, degrees, reshape=False, order=1, mode="nearest")


def new_probes(sets, data):
    rng = np.random.default_rng(3)
    sets = sets | {
        "20 pages": [sets["Pages"][0][:20], sets["Pages"][1]],
        "20 pages, as flat rows": [
            each.reshape(len(each), -1) for each in (sets["Pages"][0][:20], sets["Pages"][1][:100])
        ],
        "Forms": np.split(pages(200, rng, blank=6), [100]),
    }
    tables = {"Digits": load_digits().data, "Breast cancer": load_breast_cancer().data}
    for path in sorted(Path(data, "tables").glob("*/*.parquet"))[1::2] if data else ():
        frame = pd.read_parquet(path)
        columns = (c if c.dtype.kind in "fiub" else c.factorize()[0] for _, c in frame.items())
        tables[path.stem] = np.column_stack([np.asarray(column, float) for column in columns])
    sets |= {name: np.array_split(rng.permutation(X)[:2000], 2) for name, X in tables.items()}

    def row(name, stored, new):
        # A row that equals a stored one is not new.
        records = [
            each for each in RobustMemory().fit(stored).explain(new) if each.damage != "none"
        ]
        kept = np.mean([record.kept for record in records])
        return [name, f"{len(stored):,}", f"{len(records):,}", f"{100 * kept:.1f}"]

    header = ["Data", "Stored", "New", "Untouched"]
    print_table(
        "Clean probes that were never stored, %",
        header,
        (row(name, *pair) for name, pair in sets.items()),
    )


def one_form(n_probes=6):
    """One invoice is stored. The probes are scans of it, and of other invoices on its form."""
    rng = np.random.default_rng(5)
    font = ImageFont.truetype(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 13)
    own, *others = damages.invoices(1 + n_probes, font, rng, fields=3)
    memory = RobustMemory().fit([own])
    changes = {
        "Nothing more": lambda image: image,
        "Noise of 0.05": lambda image: rng.normal(image, 0.05),
        "Salt and pepper 2%": lambda image: damages.salt_and_pepper(0.02)(image, rng),
        "Salt and pepper 30%": lambda image: damages.salt_and_pepper(0.3)(image, rng),
        "Blur 1": lambda image: ndimage.gaussian_filter(image, 1),
        "Turned by 0.5 degrees": lambda image: _turned(image, 0.5),
    }

    def replaced(pages, change):
        probes = damages.shifted(np.divide(pages, 255), rng.uniform(-SHIFT, SHIFT, (n_probes, 2)))
        evidence = memory.identify([change(probe) for probe in probes.clip(0, 1)])[1]
        return f"{np.sum(evidence > 0)} of {n_probes}"

    rows = ([k, replaced([own] * n_probes, c), replaced(others, c)] for k, c in changes.items())
    print_table("Replaced by the one stored invoice", ["Shifted, and", "Itself", "Others"], rows)


def speed(sets):
    def row(name, images):
        rng = np.random.default_rng(4)
        probes = np.vstack([scanned(images, 2, each, rng)[1] for each in damages.STANDARD.values()])
        makers = {
            "ours": lambda: RobustMemory().fit(images),
            "phase": lambda: Correlator(images, phase=True),
            "ncc": lambda: Correlator(images, phase=False),
        }
        start, models = time.perf_counter(), {"ours": makers["ours"]()}
        models["ours"].identify(np.ones_like(probes[:1]))  # The first probe builds the index.
        ready = time.perf_counter() - start
        models |= {key: makers[key]() for key in ("phase", "ncc")}
        calls = {key: lambda model=model: model.identify(probes) for key, model in models.items()}
        ours, *theirs = (seconds / len(probes) for seconds in race(calls, budget=2).values())
        times = map(duration, (ready, ours, *theirs))
        return [
            f"{name}, {images.shape[2]} x {images.shape[1]}",
            *times,
            f"{min(theirs) / ours:.1f}x",
        ]

    header = ["1,000 stored", "Our index", "RobustMemory", "Phase correlation", "NCC", "Speed-up"]
    rows = (row(name, stored) for name, (stored, _) in sets.items())
    print_table("Time for a probe, over the standard kinds of damage", header, rows)


def main(data=None):
    sets = collections()
    for name, (stored, _) in sets.items():
        identification(name, stored)
    other_changes(sets)
    new_probes(sets, data)
    one_form()
    speed(sets)


if __name__ == "__main__":
    main()
