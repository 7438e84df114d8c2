"""Units that share an email address or phone number: one person, a household, or separate, as the design says."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from fieldwave.design.model import Roster
from fieldwave.methods.arrays import Bools, Ints
from fieldwave.methods.draw.keys import Words
from fieldwave.storage.people import contacts, identities
from fieldwave.study.contacts import Tagged


def linked(links: Tagged, count: int) -> Ints:
    """Each unit's group: the lowest unit that it shares a contact with, directly or through others."""
    repeated = pd.Series(links.tag).duplicated(keep=False).to_numpy()
    links = links.keep(repeated)
    return contacts.groups(links.unit, contacts.sameness(links.tag, links.country), count)


def among(found: Tagged, others: Tagged) -> Bools:
    """Which of the contacts that were `found` are among the others."""
    near = identities.tags_among(found.tag, others.tag)
    both = found.keep(near).plus(others.keep(identities.tags_among(others.tag, found.tag[near])))
    ours, theirs = np.split(contacts.sameness(both.tag, both.country), [near.sum()])
    same = np.zeros(len(near), bool)
    same[near] = np.isin(ours, theirs)
    return same


def in_company(group: Ints) -> Bools:
    return np.asarray(np.bincount(group)[group] > 1)


def household_tags(group: Ints, id_tag: Words, cluster: Words, listed: Bools) -> Words:
    """A household is known by its lowest unit's tag, until a member is listed. From then on it keeps that member's."""
    of_group = id_tag.copy()
    of_group[group[listed]] = cluster[listed]
    return np.where(listed, cluster, of_group[group])


def straddling(group: Ints, cluster: Words) -> Bools:
    """The units whose group lies in more than one cluster."""
    return np.asarray(np.bincount(group, cluster != cluster[group], len(group))[group] > 0)


def persons(roster: Roster, group: Ints, cluster: Words, names_of: Callable[[Ints], pd.Series]) -> Ints:
    """Each unit's person: the lowest unit that must not be contacted besides it.

    The members of a cluster get one arm, so they may share a contact. They are one person if they share a name too.
    """
    if roster.shared == "person" or not roster.clustered:
        return group
    apart = straddling(group, cluster)
    return np.where(apart, group, twins(group, names_of))


def twins(group: Ints, names_of: Callable[[Ints], pd.Series]) -> Ints:
    """For each unit, the lowest one in its group that has the same name."""
    lowest = np.arange(len(group))
    members = np.flatnonzero(in_company(group))
    names = names_of(members).to_numpy()
    named = members[names != ""]
    lowest[named] = pd.Series(named).groupby([group[named], names[names != ""]]).transform("min")
    return lowest


def superfluous(person: Ints, eligible: Bools, *, against: Bools, listed: Bools, was_eligible: Bools) -> Bools:
    """The eligible units that must not be drawn, so that each person has at most one that can be.

    That is the one that has been listed, or else the one that stood so far. A person has none if any of their rows
    speaks `against` it, or if two have been listed.
    """
    count = len(person)
    preference = np.select([listed, eligible & was_eligible, eligible], [0, 1, 2], 3) * count + np.arange(count)
    best = np.full(count, 4 * count)
    np.minimum.at(best, person, preference)
    in_doubt = (np.bincount(person, against, count) > 0) | (np.bincount(person, listed, count) > 1)
    return np.asarray(eligible & ((preference != best[person]) | in_doubt[person]))
