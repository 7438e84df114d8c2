"""Keys and keyed randomness. docs/draw.md specifies all of it."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

CHAIN_LENGTH = 10_000

Words = NDArray[np.uint64]


def frame(*parts: str | bytes) -> bytes:
    """Length-prefixed parts, so that no two different lists hash alike."""
    encoded = [part.encode() if isinstance(part, str) else part for part in ("fieldwave/1", *parts)]
    return b"".join(len(part).to_bytes(8, "big") + part for part in encoded)


def digest(*parts: str | bytes) -> bytes:
    return hashlib.sha256(frame(*parts)).digest()


def earlier_key(key: bytes, steps: int = 1) -> bytes:
    """The key of the wave that is `steps` waves before this key's."""
    for _ in range(steps):
        key = digest("earlier key", key)
    return key


def wave_key(secret: bytes, wave: int) -> bytes:
    """The key that draws a wave. Each key is the hash of the next, so it reveals the earlier keys and no later one.

    The key of wave 0 is the commitment: it is published before the first wave, and draws nothing.
    """
    return _chain(secret)[CHAIN_LENGTH - wave]


@lru_cache(maxsize=4)
def _chain(secret: bytes) -> list[bytes]:
    """Every key, from the last wave's back to the commitment."""
    keys = [digest("last key", secret)]
    for _ in range(CHAIN_LENGTH):
        keys.append(earlier_key(keys[-1]))
    return keys


def stream(key: bytes, label: str, count: int) -> Words:
    """A keyed hash for each of the positions 0 to count − 1: consecutive 64-bit words of SHAKE-256."""
    hashed = hashlib.shake_256(frame(label, key))
    return _as_words(hashed.digest(8 * count))


def tags(secret: bytes, label: str, values: Iterable[bytes]) -> Words:
    """Opaque 64-bit stand-ins for personal values. Without the secret a guess cannot be checked."""
    key = digest("tag", label, secret)
    fresh_state = hashlib.blake2s(key=key, digest_size=8).copy  # copying is faster than keying a new state
    words = bytearray()
    for value in values:
        state = fresh_state()
        state.update(value)
        words += state.digest()
    return _as_words(words)


def _as_words(data: bytes | bytearray) -> Words:
    """Each eight bytes as one big-endian number."""
    return np.frombuffer(data, ">u8").astype(np.uint64)
