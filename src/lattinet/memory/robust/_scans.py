"""The route of an image through two searches: one allows for shifts, the other for more damage."""

import numpy as np

from lattinet._kernels.threads import run
from lattinet._progress import progress
from lattinet.memory.robust._alignment import MARGIN, Aligner, Alignment
from lattinet.memory.robust._cells import DECISIVE
from lattinet.memory.robust._images import Images
from lattinet.memory.robust._index import ANSWER, CERTAIN, IDENTICAL, SHIFTED
from lattinet.memory.robust._novelty import NoveltyTest

# Below this, a shift of 3% is under half a pixel, and there is too little detail to align.
SMALLEST_SIDE = 16
# A shift under this many pixels is within the error of its own measurement.
_IN_PLACE = 0.15


def identify(
    aligner: Aligner, test: NoveltyTest, images: Images, rows: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Give an `ANSWER` for each image. `rows` holds the same images in the stored ones' shape."""
    index, answers = test.index, np.zeros(len(rows), ANSWER)
    answers["pattern"] = index.lookup.find(rows)
    changed = np.flatnonzero(answers["pattern"] < 0).tolist()
    answers[["evidence", "kind"]][answers["pattern"] >= 0] = CERTAIN, IDENTICAL
    with progress("Aligning", len(changed)) as advance:

        def align(row: int) -> Alignment:
            advance(1)
            return aligner.align(images[row])

        aligned = dict(zip(changed, run(align, changed, n_jobs), strict=True))

    # The search in place knows more kinds of damage, so it decides wherever it recognises a probe.
    again = [row for row, a in aligned.items() if a.distance < _IN_PLACE or a.evidence < DECISIVE]
    if again:
        answers[again] = test.apply(rows[again], index.identify(rows[again], n_jobs))
    for row, found in aligned.items():
        # In place, a moved image may weakly match an overlapping crop.
        moved = found.evidence > 0 and found.distance >= _IN_PLACE
        if found.above_chance and answers["evidence"][row] <= moved * DECISIVE / 2:
            pattern, evidence = index.lookup.distinct[found.pattern], found.evidence
            # The margin guards against clean lookalikes, which a noisy probe is not.
            if -MARGIN < evidence <= 0 and test.is_white(rows[row, None], pattern[None]):
                evidence += MARGIN
            answers[row] = pattern, min(evidence, CERTAIN - 1), SHIFTED, 0, found.down, found.across
    return answers
