"""The hashes that a pre-registration publishes."""

from fieldwave.reports.results.registration import Registration
from fieldwave.storage.files import sha256
from fieldwave.study.state import Study


def registration(study: Study) -> Registration:
    """The design as it stood before wave 1, the commitment to every wave's key, and the chain up to then."""
    before = study.before_wave_one
    return {
        "design_hash": sha256(before.design_entry.text.encode()),
        "key_commitment": before.commitment or "",
        "chain_head": before.head,
    }
