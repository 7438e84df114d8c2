"""The hashes that a pre-registration publishes."""

from fieldwave.storage.files import sha256
from fieldwave.study.state import Study


def registration(study: Study) -> dict[str, str]:
    """The design as it stood before wave 1, the commitment to every wave's key, and the chain up to then."""
    before = study.before_wave_one
    return {
        "design_hash": sha256(before.of_kind("design")[-1].text.encode()),
        "key_commitment": before.entries[0].body["commitment"],
        "chain_head": before.head,
    }
