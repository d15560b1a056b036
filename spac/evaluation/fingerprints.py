"""Twenty bytes for each picture that a model learned from: enough to know it again, and far too few to show it.

A fingerprint has three parts. The start of the file's SHA-256 finds the same bytes. The signs of 48 random sums over a
thumbnail find the picture after resizing or compression. The extent of its labelled points tells apart the photos of a
fixed camera, which all look alike.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from spac.checking.pictures import Inspection
from spac.core.arrays import Array
from spac.core.dataset import Record

_PARTS = np.dtype([("digest", "V6"), ("look", "u1", 6), ("extent", "<u2", 4)])
_MOST_CHANGED_BITS = 7  # unrelated pictures differ in about 24
_WHOLE_SIDE = 65535
_MOST_SHIFT = round(0.004 * _WHOLE_SIDE)  # a pixel's rounding in a small picture
# From a hash, as NumPy does not promise the same random numbers in every version.
_SUMS = np.frombuffer(hashlib.shake_128(b"spac fingerprints").digest(48 * 256), np.uint8).reshape(48, 256) - 127.5


def fingerprints(records: Sequence[Record], inspections: Sequence[Inspection]) -> Array:
    """(N, 20) uint8, one row for each record and its inspection. A picture that cannot be read has only zeros."""
    rows = np.zeros(len(records), _PARTS)
    for index, (record, seen) in enumerate(zip(records, inspections, strict=True)):
        if seen.digest and seen.size and seen.thumbnail is not None:
            points = (record.keypoints.xy[record.keypoints.labelled] / seen.size).clip(0, 1)
            extent = np.concatenate([points.min(axis=0, initial=1), points.max(axis=0, initial=0)])
            look = np.packbits(_SUMS @ (seen.thumbnail - seen.thumbnail.mean()).ravel() > 0)
            rows[index] = (seen.digest[:6], look, (extent * _WHOLE_SIDE).round())
    return rows.view(np.uint8).reshape(-1, _PARTS.itemsize)


def joined(*sets: Array | None) -> Array:
    """The fingerprints of every set, each once. They are sorted, so their order tells nothing."""
    known = [rows for rows in sets if rows is not None]
    return np.unique(np.concatenate([np.empty((0, _PARTS.itemsize), np.uint8), *known]), axis=0)


def are_among(wanted: Array, known: Array) -> Array:
    """(N,), true for each of the `wanted` fingerprints whose picture is one of the `known`."""
    ours, theirs = (np.ascontiguousarray(rows).reshape(-1).view(_PARTS) for rows in (wanted, known))
    theirs = theirs[np.argsort(theirs["extent"][:, 0])]
    digests, extents = set(theirs["digest"].tolist()), theirs["extent"].astype(int)
    lefts = extents[:, 0].copy()

    def is_known(one: np.void) -> bool:
        extent = one["extent"].astype(int)
        near = slice(*np.searchsorted(lefts, [extent[0] - _MOST_SHIFT, extent[0] + _MOST_SHIFT + 1]))
        looks = theirs["look"][near][(abs(extents[near] - extent) <= _MOST_SHIFT).all(axis=1)]
        changed = np.unpackbits(looks ^ one["look"], axis=1).sum(axis=1)
        return one["digest"].tobytes() in digests or bool((changed <= _MOST_CHANGED_BITS).any())

    return np.array([is_known(one) for one in ours], bool)
