"""What registering a study gives."""

from typing import TypedDict


class Registration(TypedDict):
    """The hashes to publish in a pre-registration."""

    design_hash: str  # of the design as it stood before wave 1
    key_commitment: str  # every wave's key hashes down to this
    chain_head: str  # of the ledger before wave 1
