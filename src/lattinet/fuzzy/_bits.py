"""The perceptron's output, computed on bits.

`min(w, x) >= 0.5` just when both are, so a row and the weights each reduce to a bit for each
column, 64 to a word, and the output is whether they share one.
"""

import numpy as np

from lattinet._kernels.compile import compiled


def to_bits(values: np.ndarray) -> np.ndarray:
    """Pack `values >= 0.5` along the last axis."""
    rows = values.reshape(-1, values.shape[-1])
    bits = np.empty((len(rows), -(-rows.shape[1] // 64)), np.uint64)
    _pack_rows(rows, bits)
    return bits.reshape(*values.shape[:-1], -1)


def from_bits(words: np.ndarray, width: int) -> np.ndarray:
    """Unpack one row of words into `width` booleans."""
    return np.unpackbits(words.astype("<u8").view(np.uint8), count=width, bitorder="little") > 0


def outputs(bits: np.ndarray, starts: np.ndarray, weights: np.ndarray, latch: bool) -> np.ndarray:
    """Give the output at each row. `starts` holds each sequence's first row, then the end."""
    result = np.empty(len(bits), np.bool_)
    respond(bits, starts, to_bits(weights), latch, result)
    return result


@compiled(_nrt=False, forceinline=True)
def pack(values: np.ndarray, words: np.ndarray) -> None:
    for word in range(len(words)):
        part = values[64 * word : 64 * word + 64]
        packed = np.uint64(0)
        for bit in range(len(part)):
            packed |= np.uint64(part[bit] >= 0.5) << np.uint64(bit)
        words[word] = packed


@compiled(_nrt=False, forceinline=True)
def fires(bits: np.ndarray, row: int, mask: np.ndarray) -> bool:
    shared = bits[row, 0] & mask[0]
    for word in range(1, len(mask)):
        shared |= bits[row, word] & mask[word]
    return shared != 0


@compiled(_nrt=False)
def respond(
    bits: np.ndarray, starts: np.ndarray, mask: np.ndarray, latch: bool, result: np.ndarray
) -> None:
    for row in range(len(bits)):
        result[row] = fires(bits, row, mask)
    if latch and len(starts) <= len(bits):
        carry(result[:, None], starts)


@compiled(_nrt=False, forceinline=True)
def carry(rows: np.ndarray, starts: np.ndarray) -> None:
    """Keep each bit on, once it is on, to the end of its sequence."""
    for sequence in range(len(starts) - 1):
        for row in range(starts[sequence] + 1, starts[sequence + 1]):
            for word in range(rows.shape[1]):
                rows[row, word] |= rows[row - 1, word]


@compiled(_nrt=False)
def _pack_rows(rows: np.ndarray, bits: np.ndarray) -> None:
    for row in range(len(rows)):
        pack(rows[row], bits[row])
