"""The one rule by which labels, in one column or in several, become a row's key."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from deccal.core import inputs
from deccal.core.arrays import Indices, Mask
from deccal.core.domain import label_key
from deccal.core.errors import InputError

Keys = NDArray[np.object_]
"""Each row's key as text, or None where it is missing."""

Hashes = NDArray[np.uint64]

MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
_BETWEEN = " / "
_LONE_SLASHES = re.compile(r"(?<![^ ])/+(?![^ ])")  # which could pass for the mark between two columns


def keys_of(labels: object, what: str) -> Keys:
    codes, keys, _ = inputs.categories(labels, what)
    return np.array([*keys, None], dtype=object)[codes]


def joined_keys(columns: Sequence[object], what: str) -> Keys:
    """Several columns make the key `a / b`, which is missing if any of them is."""
    if len(columns) == 1:
        return keys_of(columns[0], what)
    parts = []
    for codes, keys, _ in (inputs.categories(each, what) for each in columns):
        parts.append(np.array([*(_LONE_SLASHES.sub(r"\g<0>/", key) for key in keys), None], object)[codes])
    if len(set(map(len, parts))) > 1:
        raise InputError(f"The columns of {what} differ in length. Give each a label for every row.")
    return np.array([None if None in row else _BETWEEN.join(row) for row in zip(*parts, strict=True)], object)


def are_missing(keys: Keys) -> Mask:
    return np.asarray(np.equal(keys, np.array(None)))


def blank_if_missing(keys: Keys) -> Keys:
    """For a report, in which the rows that have no key are told of together."""
    return np.where(are_missing(keys), "", keys)


def places_of(keys: Keys, known: Iterable[str]) -> Indices:
    """Each key's position among `known`, or -1. A key that a model stores in another spelling is found too."""
    exact = {key: place for place, key in enumerate(known)}
    codes, distinct, _ = inputs.categories(keys, "keys")
    respelt = {} if exact.keys() >= set(distinct) else {_plain(key): place for key, place in exact.items()}
    return np.array([*(exact[key] if key in exact else respelt.get(_plain(key), -1) for key in distinct), -1])[codes]


def _plain(key: str) -> str:
    """Without what differs between a file and a frame, and without the doubled slashes of format 1."""
    key = re.sub(r"(?<=\d{4}-\d\d-\d\d)[T ]", " ", unicodedata.normalize("NFC", key))
    parts = (re.sub("/+", "/", key) if _BETWEEN in key else key).split(_BETWEEN)
    return _BETWEEN.join(label_key(part.removesuffix(" 00:00:00")) for part in parts)


def hashed(keys: Keys) -> NDArray[np.uint64]:
    """The same in any process. 0 stands for a missing key."""
    codes, distinct, _ = inputs.categories(keys, "keys")
    digests = [hashlib.blake2b(key.encode(errors="replace"), digest_size=8).digest() for key in distinct]
    return np.frombuffer(b"".join([*digests, bytes(8)]), "<u8")[codes]


def combined(hashes: Hashes, more: Hashes) -> Hashes:
    mixed = (hashes * MIXER ^ more) * MIXER
    return np.asarray(mixed ^ (mixed >> np.uint64(29)))


def series_ids(series: Keys | None, by: Keys | None, count: int) -> Hashes:
    """What is tracked apart: each series within each value of `by`. Never zero."""
    ids = np.ones(count, np.uint64)
    for keys in (series, by):
        ids = ids if keys is None else combined(ids, hashed(keys))
    return np.maximum(ids, np.uint64(1))
