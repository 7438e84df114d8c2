"""Files that are not read, and what to tell whoever brought one."""

from fieldwave.design.errors import InputError

_UNPACK = "Unpack it, or pack it as .zip or .gz."
_EXPORT = "Export the table as CSV."
# Each kind of file, with its remedy, its suffixes and the bytes that it can start with.
_UNREAD: list[tuple[str, str, tuple[str, ...], tuple[bytes, ...]]] = [
    ("a 7-Zip archive", _UNPACK, (".7z",), (b"7z\xbc\xaf",)),
    ("a RAR archive", _UNPACK, (".rar",), (b"Rar!\x1a",)),
    ("a tar archive", _UNPACK, (".tar", ".tgz"), ()),
    ("packed with xz", _UNPACK, (".xz", ".lzma"), (b"\xfd7zXZ",)),
    ("packed with bzip2", _UNPACK, (".bz2",), tuple(b"BZh%d1AY&SY" % level for level in range(1, 10))),
    ("packed with Zstandard", _UNPACK, (".zst",), (b"\x28\xb5\x2f\xfd",)),
    ("encrypted", "Decrypt it first.", (".gpg", ".pgp", ".age"), (b"-----BEGIN PGP MESSAGE",)),
    ("a SAS file", _EXPORT, (".sas7bdat", ".sas7bcat", ".xpt"), (b"HEADER RECORD*******LIB",)),
    ("an SPSS portable file", "Save it as .sav.", (".por",), ()),
    ("a PDF document", _EXPORT, (".pdf",), (b"%PDF-",)),
    ("a word processor's document", _EXPORT, (".doc", ".docx", ".odt", ".rtf", ".pages"), (b"{\\rtf",)),
    ("a Numbers or binary Excel workbook", "Save it as .xlsx.", (".numbers", ".xlsb"), ()),
    ("a database", _EXPORT, (".sqlite", ".db", ".duckdb", ".mdb", ".accdb", ".dbf"), (b"SQLite format 3",)),
    ("a program's own data file", _EXPORT, (".feather", ".arrow", ".fst", ".qs", ".pkl", ".mat", ".h5"), (b"ARROW1",)),
    ("an image", _EXPORT, (".png", ".jpg", ".jpeg", ".heic", ".gif", ".tif", ".tiff"), (b"\x89PNG", b"\xff\xd8\xff")),
]
# Files that are read under their own suffix, by the bytes that they start with.
_MISNAMED = {
    b"PK\x03\x04": ".xlsx, .ods or .zip",
    b"\x1f\x8b": ".gz or .rds",
    b"\xd0\xcf\x11\xe0": ".xls",
    b"<stata_dta>": ".dta",
    b"$FL2": ".sav",
    b"$FL3": ".zsav",
    b"PAR1\x15": ".parquet",
}
_UTF_32 = (b"\xff\xfe\0\0", b"\0\0\xfe\xff")


def require_text(data: bytes, name: str, suffix: str) -> None:
    """Refuse a file that would be read as delimited text, and is something else."""
    for kind, remedy, suffixes, starts in _UNREAD:
        if suffix in suffixes or data.startswith(starts):
            raise InputError(f"{name} is {kind}, which fieldwave does not read.", remedy)
    for start, endings in _MISNAMED.items():
        if data.startswith(start):
            cause = f"{name} is not text: it starts as a {endings} file does."
            raise InputError(cause, "Give its name the right ending.")
    if b"\0\0\0\0" in data[:4096] and not data.startswith(_UTF_32):
        raise InputError(f"{name} is not text, and its name does not end as that of any format that is read.", _EXPORT)
