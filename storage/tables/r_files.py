"""R's .rds and .RData files. `rdata` parses them; its own data frames would lose dates, labels and long integers."""

import bz2
import gzip
import io
import lzma
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fieldwave.design.errors import InputError
from fieldwave.storage.packed import check_unpacked, drained
from fieldwave.storage.tables.coding import CODE_OF_LETTERED, ValueLabels
from fieldwave.storage.tables.headers import check_width, the_one_table
from fieldwave.storage.tables.table import Table, to_text

MAX_UNPACKED = 100_000_000  # the parser takes far more memory for a text than the file does
_OPENERS: dict[bytes, Callable[[io.BytesIO], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_TAG_BYTE = 4  # of a NaN, where haven keeps the letter of Stata's .a to .z

Node = Any  # one of R's objects, as rdata has parsed it


def read_r(data: bytes, name: str, required: Sequence[str]) -> Table:
    """The file's data frame or, if it has several, the one with the required columns."""
    import rdata

    unpacked = _unpacked(data, name)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the file's suffix, which is not passed
        parsed = rdata.parser.parse_data(unpacked, altrep_constructor_dict=_sequence_builders(name))
    converter = _Converter(
        name, partial(rdata.conversion.convert_char, default_encoding=parsed.extra.encoding or "utf8")
    )
    root = parsed.object
    objects = converter.pairs(root) if root.info.type.name == "LIST" else {"": root}
    frames = {title: node for title, node in objects.items() if "data.frame" in converter.attribute(node, "class")}
    if not frames:
        raise InputError(f"{name} holds no data frame.", "Save a data frame with saveRDS().")
    tables = {title: converter.table(node) for title, node in frames.items()}
    return the_one_table(name, tables, required, "data frames")


def _unpacked(data: bytes, name: str) -> bytes:
    """The library would unpack without a limit, and again for as long as what comes out is packed."""
    for start, opener in _OPENERS.items():
        if data.startswith(start):
            data = drained(opener(io.BytesIO(data)), name, limit=MAX_UNPACKED)
            break
    if data.startswith(tuple(_OPENERS)):
        raise InputError(f"{name} is packed twice.", "Save it again with saveRDS().")
    check_unpacked(name, len(data), MAX_UNPACKED)
    return data


def _sequence_builders(name: str) -> dict[bytes, Any]:
    """R stores 1:n as three numbers, however large n is. These count what they build against the limit."""
    from rdata.parser import DEFAULT_ALTREP_MAP

    built = 0

    def within_limit(build: Callable[[Node], Any], state: Node) -> Any:
        nonlocal built
        built += 4 * int(state.value[0])
        check_unpacked(name, built, MAX_UNPACKED)
        return build(state)

    sequences = (b"compact_intseq", b"compact_realseq")
    return {**DEFAULT_ALTREP_MAP, **{kind: partial(within_limit, DEFAULT_ALTREP_MAP[kind]) for kind in sequences}}


class _Converter:
    """From the objects of the file `name` to columns. `decode` gives one text, or None for NA."""

    def __init__(self, name: str, decode: Callable[[Node], str | bytes | None]) -> None:
        self.name = name
        self.decode = decode

    def pairs(self, node: Node) -> dict[str, Node]:
        """What a chain of named objects holds: an object's attributes, or a workspace."""
        found = {}
        while node is not None and node.info.type.name == "LIST":
            symbol = node.tag.referenced_object or node.tag
            found[str(self.decode(symbol.value))], node = node.value
        return found

    def attribute(self, node: Node, key: str) -> list[Any]:
        found = self.pairs(node.attributes).get(key)
        return [] if found is None else list(self.vector(found))

    def table(self, frame: Node) -> Table:
        header = [str(title) for title in self.attribute(frame, "names")]
        check_width(self.name, len(header))
        nodes = list(frame.value)
        row_names = self.pairs(frame.attributes)["row.names"]
        if row_names.info.type.name == "STR":  # an untitled column, as write.csv() gives them
            header.append("")
            nodes.append(row_names)
        columns = [self.column(node) for node in nodes]
        if len(set(map(len, columns))) > 1:
            raise self._not_flat()
        cells = pd.DataFrame(dict(enumerate(columns)))
        table = Table(self.name, header, cells, np.arange(1, len(cells) + 1))
        for position, node in enumerate(nodes):
            if labels := self.labels(node):
                table.labels[position] = labels
            table.declare_missing(position, self.missing_codes(node, columns[position]))
        return table

    def vector(self, node: Node) -> pd.Series:
        """The stored values, whatever their class."""
        kind = node.info.type.name
        if kind == "STR":
            return self._texts(node)
        if kind == "REAL":
            return pd.Series(node.value)
        if kind in ("INT", "LGL"):
            whole = np.ma.getdata(node.value).astype(np.int32)
            return pd.Series(pd.arrays.IntegerArray(whole, np.ma.getmaskarray(node.value)))
        if kind == "NILVALUE":
            return pd.Series([], dtype="str")
        raise self._not_flat()

    def _texts(self, node: Node) -> pd.Series:
        texts = list(map(self.decode, node.value))
        if any(isinstance(text, bytes) for text in texts):
            raise InputError(f"{self.name} has text in an unknown encoding.", "Convert it with enc2utf8() or iconv().")
        return pd.Series(texts, dtype="str")

    def column(self, node: Node) -> pd.Series:
        classes = self.attribute(node, "class")
        if node.info.type.name == "VEC":
            if {"data.frame", "POSIXlt"} & set(classes):
                raise self._not_flat()
            return pd.Series(["; ".join(to_text(self.column(cell))) for cell in node.value], dtype="str")
        values = self.vector(node)
        if "factor" in classes:
            levels = pd.Index(self.attribute(node, "levels"), dtype="str")
            places = values.fillna(0).to_numpy(int) - 1
            by_level = pd.Categorical(levels, levels.dropna(), "ordered" in classes)  # NA may be a level of its own
            return pd.Series(by_level.take(places, allow_fill=True))
        if "integer64" in classes:
            whole = node.value.view(np.int64)
            return pd.Series(pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min))
        if node.info.type.name == "LGL":
            return values.astype("boolean")
        if "Date" in classes:
            days = pa.array(np.floor(_finite(values)), from_pandas=True).cast(pa.int32())
            return pd.Series(pd.arrays.ArrowExtensionArray(days.cast(pa.date32())))
        if "POSIXct" in classes:
            zone, *_ = [*self.attribute(node, "tzone"), ""]
            return pd.Series(pd.to_datetime(_finite(values), unit="s", utc=True)).dt.tz_convert(zone or "UTC")
        return values

    def labels(self, node: Node) -> ValueLabels:
        """As haven stores them: a vector of codes, with the labels as its names."""
        codes = self.pairs(node.attributes).get("labels")
        if codes is None or not self.attribute(codes, "names"):
            return {}
        stored = self.vector(codes)
        if codes.info.type.name == "REAL":
            stored = stored.fillna(_lettered(codes.value))
        pairs = zip(stored.tolist(), self.attribute(codes, "names"), strict=True)
        return {code: label for code, label in pairs if pd.notna(code)}

    def missing_codes(self, node: Node, values: pd.Series) -> pd.Series:
        """The code of each row that haven has declared missing, in SPSS's way or in Stata's."""
        declared = values.isin(self.attribute(node, "na_values"))
        if bounds := self.attribute(node, "na_range"):
            declared |= values.between(*bounds).fillna(False)
        codes = values.where(declared)
        return codes.fillna(_lettered(node.value)) if values.dtype == float else codes

    def _not_flat(self) -> InputError:
        cause = f"{self.name} has a column that is a matrix, a data frame or another object of several parts."
        return InputError(cause, "Leave it out or flatten it. For times, use as.POSIXct().")


def _finite(values: pd.Series) -> Any:
    numbers = values.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _lettered(numbers: Any) -> pd.Series:
    """Stata's code for each of haven's tagged NAs, and NaN for all else."""
    tags = np.where(np.isnan(numbers), (numbers.view(np.uint64) >> 8 * _TAG_BYTE) & 0xFF, 0)
    return pd.Series(tags).map({ord(text[1]): float(code) for text, code in CODE_OF_LETTERED.items()})
