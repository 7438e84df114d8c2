"""Codes and labels, as Stata, SPSS and R store them. The code is a value's identity, and the label its name."""

import re
import string
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from fieldwave.methods.arrays import Ints
from fieldwave.storage.tables import spelling

ValueLabels: TypeAlias = dict[Any, str]  # by code, which is a number or a text

# Stata's missing values .a to .z, by the codes that they have among its labels.
LETTERED = {2_147_483_622 + place: f".{letter}" for place, letter in enumerate(string.ascii_lowercase)}
CODE_OF_LETTERED = {text: code for code, text in LETTERED.items()}

# What surveys store in place of an answer, apart from single digits.
_REPEATED = (66, 77, 88, 97, 98, 99, 666, 777, 888, 996, 997, 998, 999, 7777, 8888, 9997, 9998, 9999, 99999, 999999)
CUSTOMARY_CODES = frozenset(sign * code for code in _REPEATED for sign in (1, -1))

_NUMBERING = r"^\W*\d+[\W_]+(?=\w)"  # as in "1. Yes" and "[-1] No answer"
_YES = re.compile(r"(yes|y|true|ja|oui|s[ií]|sì|sim|ya|evet|да|haan|हाँ|हां|نعم|ndiyo|是|はい)($|\s*[,(:/-])")
_NO = re.compile(r"(no|n|false|nein|nee|nej|non|n[aã]o|tidak|hayır|нет|nahin?|नहीं|لا|hapana|否|いいえ)($|\s*[,(:/])")
_NO_ANSWER = re.compile(
    r"""(refus(ed|al|es?)?|declined?)(\W+to\ (answer|say|respond))? | (do(es)?\ ?n[o'’]?t|not)\ know | dk | dk\W*(na|rf)
    | n/?a | iap | (not\ |in)applicable | does\ not\ apply | not\ (asked|answered|stated|ascertained|recorded|sure)
    | no\ (answer|response|data) | non\W?response | missing(\ data|\ value)? | unknown | skip(ped)?
    | prefers?\ not\ to\ (say|answer) | keine\ angabe | weiss\ nicht | trifft\ nicht\ zu | verweigert
    | ne\ sait\ pas | nsp | sans\ réponse | no\ (sabe|contesta|responde|aplica) | ns | nc | nr
    | não\ (sabe|respondeu|se\ aplica)""",
    re.VERBOSE,
)


class Values(NamedTuple):
    """A column's different values, followed by those that only its labels list. `of_row` is each row's index."""

    of_row: Ints
    code: pd.Series  # as text, or the cell's own text; "" for a blank
    label: pd.Series  # "" where there is none


def _bare(label: str) -> str:
    return re.sub(_NUMBERING, "", label.casefold()).strip(" .()[]")


def _answer(label: str) -> float | None:
    """1 for a label that says yes, and 0 for one that says no."""
    if _YES.match(_bare(label)):
        return 1
    return 0 if _NO.match(_bare(label)) else None


def _says_no_answer(label: str) -> bool:
    """Also for two of them together, as in "Don't know / Refused"."""
    parts = re.split(r"\s*(?:/|,|\bor\b)\s*", _bare(label))
    return bool(_NO_ANSWER.fullmatch(_bare(label))) or all(map(_NO_ANSWER.fullmatch, parts))


def _names_a_number(label: str) -> bool:
    """As in "99 or more", and not as in "99. Other"."""
    unnumbered = re.sub(r"^\W*\d+\s*[.):=\]]\s*(?=[^\W\d])", "", label.casefold())
    return bool(re.search(r"\d|top.?cod|or more|and over", unnumbered))


def non_answers(labels: ValueLabels) -> set[float]:
    """The codes that stand for no value at all.

    "Refused" is itself an answer where it is 0 or 2 and its only alternative is "Accepted".
    """
    worded = {code for code, label in labels.items() if _says_no_answer(label)}
    customary = {code for code in labels.keys() & CUSTOMARY_CODES if not _names_a_number(labels[code])}
    lettered = labels.keys() & LETTERED.keys()
    answers = labels.keys() - worded - customary - lettered
    if len(answers) < 2:
        worded -= {0, 1, 2}
    if all(code < 0 and not _names_a_number(labels[code]) for code in answers):  # in whatever language
        return worded | customary | lettered | answers
    # In a long list of countries or occupations, 77 is just the one after 76.
    customary = {code for code in customary if code - np.sign(code) not in answers}
    return worded | customary | lettered


def yes_and_no(answers: ValueLabels) -> tuple[float, float] | None:
    """The codes for yes and for no, unless these labels are a longer scale or already have them as 1 and 0."""
    yes = [code for code, label in answers.items() if _answer(label) == 1]
    no = [code for code, label in answers.items() if _answer(label) == 0]
    if len(yes) != 1 or len(no) != 1 or (yes, no) == ([1], [0]):
        return None
    if len(answers) == 2 or no[0] == yes[0] + 1:
        return yes[0], no[0]
    return None


def names(values: Values) -> pd.Series:
    """Each value's label, or else its code. A label that would stand for two values is followed by the code."""
    labelled = values.label != ""
    name = values.label.where(labelled, values.code)
    shared = labelled & name.str.casefold().duplicated(keep=False)
    return name.mask(shared, _in_full(values))


def _in_full(values: Values) -> pd.Series:
    return values.label + " (" + values.code + ")"


def first_naming(values: Values, wanted: list[str], *, labels_first: bool) -> Ints:
    """For each value, the place of the first wanted text that names it; −1 if none does.

    A number names a code, and a word a label; each falls back on the other. So where 1 is "No" and 2 is "Yes", `1`
    names only the first and `yes` only the second. With `labels_first`, a number too names a label if it can.
    """
    typed = pd.Series(wanted, dtype="str").str.strip().str.lower()
    sought = spelling.comparable(typed)
    code = spelling.comparable(values.code)
    if (values.label == "").all():
        return _places(code, sought)

    label = values.label.str.lower().mask(values.label == "")
    answer = values.label.map(_answer).map({1: "1", 0: "0"})
    meaning = spelling.comparable(values.label).mask(label.isna() | answer.notna(), answer)
    is_number = spelling.is_number(typed)
    is_label = sought.isin(meaning) | typed.isin(label)
    if not labels_first:
        _refuse_two_meanings(values, code, sought[is_number])
    # Only in a column of 0s and 1s does `yes` name the code 1.
    could_be_code = is_number | typed.isin(values.code.str.lower()) | (code == "0").any()
    by_code = could_be_code & sought.isin(code) & (~is_label | (is_number & (not labels_first)))
    found = [
        _places(code, sought[by_code]),
        _places(label, typed[~by_code]),
        _places(meaning, sought[~by_code]),
        _places(_in_full(values).str.lower(), typed),
    ]
    first = np.where(np.less(found, 0), len(wanted), found).min(axis=0)
    return np.where(first < len(wanted), first, -1)


def _places(keys: pd.Series, sought: pd.Series) -> Ints:
    """For each key, the index of the first sought text that equals it, or −1."""
    once = sought.drop_duplicates()
    return np.asarray(np.append(once.index, -1)[pd.Index(once).get_indexer(keys)], np.int64)


class TwoMeanings(Exception):
    """The number `wanted` is one value's code and another value's label."""

    def __init__(self, wanted: str) -> None:
        self.wanted = wanted


def _refuse_two_meanings(values: Values, code: pd.Series, numbers: pd.Series) -> None:
    label = spelling.comparable(values.label)
    of_another_code = label[spelling.is_number(values.label) & (label != code)]
    for wanted in numbers[numbers.isin(code) & numbers.isin(of_another_code)]:
        raise TwoMeanings(wanted)


def with_patterns(values: Values, wanted: list[str], found: Ints) -> Ints:
    """`found`, where each value that it lacks gets the first wanted text with * or ? that fits its label or code."""
    sought = spelling.comparable(pd.Series(wanted, dtype="str"))
    patterns = sought[sought.str.contains(r"[*?[]")]
    found = found.copy()
    lacking = np.flatnonzero(found < 0)
    labels = spelling.comparable(values.label[lacking])
    codes = spelling.comparable(values.code[lacking])
    for value, label, code in zip(lacking, labels, codes, strict=True):
        spellings = [label, code] if label else [code]
        fitting = (place for place, pattern in patterns.items() if any(fnmatchcase(s, pattern) for s in spellings))
        found[value] = next(fitting, -1)
    return found


def impossible(values: Values, unmatched: list[str]) -> Iterator[tuple[str, str]]:
    """Those of the texts that are of another kind than the column's values, each with a clause that says so."""
    filled = values.code[~values.code.str.lower().isin(spelling.BLANK)]
    if filled.empty or not unmatched:
        return
    labelled = (values.label != "").any()
    numbers = spelling.is_number(filled)
    all_numbers = numbers.all()
    no_numbers = not numbers.any()
    spelt = spelling.comparable(filled)
    is_flag = (spelt == "0").any() or (spelt == "1").all()  # so that yes and 1, or no and 0, are the same
    typed = pd.Series(unmatched, dtype="str")
    for text, sought, is_number in zip(typed, spelling.comparable(typed), spelling.is_number(typed), strict=True):
        if sought in spelling.BLANK or (is_flag and sought in ("0", "1")):
            continue
        if labelled and not is_number:
            yield text, "none of its labels is that"
        elif is_number and no_numbers:
            yield text, "the column has words and no numbers"
        elif not is_number and all_numbers:
            yield text, "the column has numbers and no labels"
