"""A table in each form that people save one in."""

import gzip
import io
import tempfile
import zipfile
from pathlib import Path

import pyreadstat
import rdata


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def binary(write):
    def form(frame):
        write(frame, sink := io.BytesIO())
        return sink.getvalue()

    return form


def through_path(write):
    """For libraries that write only to a path."""

    def form(content, **options):
        with tempfile.TemporaryDirectory() as folder:
            write(content, Path(folder, "file"), **options)
            return Path(folder, "file").read_bytes()

    return form


spss = through_path(pyreadstat.write_sav)
rds = through_path(lambda content, path, **options: rdata.write_rds(path, content, **options))
rda = through_path(lambda content, path: rdata.write_rda(path, content))


def stata(frame, **labels):
    return binary(lambda f, sink: f.to_stata(sink, write_index=False, version=118, value_labels=labels))(frame)


def for_r(frame):
    """With the types that rdata can write."""
    return frame.astype({title: "string[python]" for title in frame if frame[title].dtype == "str"})


def zipped(files, method=zipfile.ZIP_DEFLATED):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return sink.getvalue()


def gappy(frame):
    lines = csv(frame.assign(**{"": ""})).splitlines()
    return "\n".join([*lines[:3], "", "," * len(frame.columns), "  ", *lines[3:], "", ""]).encode()


FORMS = {
    "semicolons.csv": lambda f: csv(f, sep=";", decimal=",").encode(),
    "tabs.txt": lambda f: csv(f, sep="\t").encode(),
    "quoted-decimal-commas.csv": lambda f: csv(f, decimal=",").encode(),
    "bom.csv": lambda f: csv(f).encode("utf-8-sig"),
    "utf16.csv": lambda f: csv(f, sep="\t").encode("utf-16"),
    "cp1252.csv": lambda f: csv(f).encode("cp1252"),
    "crlf.csv": lambda f: csv(f, lineterminator="\r\n").encode(),
    "cr.csv": lambda f: csv(f, lineterminator="\r").encode(),
    "no-last-newline.csv": lambda f: csv(f).rstrip().encode(),
    "headers.csv": lambda f: csv(f.rename(columns=lambda name: f" {name.upper()} ")).encode(),
    "title.csv": lambda f: f"Export of March, final\n\n{csv(f)}".encode(),
    "padded-title.csv": lambda f: f"Export{';' * (f.shape[1] - 1)}\n{csv(f, sep=';')}".encode(),
    "gaps.csv": gappy,
    "sheet.xlsx": binary(lambda f, sink: f.to_excel(sink, index=False, startrow=2, startcol=1)),
    "stata.dta": stata,
    "spss.sav": spss,
    "spss.zsav": lambda f: spss(f, compress=True),
    "r.rds": lambda f: rds(for_r(f)),
    "r.RData": lambda f: rda({"table": for_r(f), "seed": 1}),
    "table.csv.gz": lambda f: gzip.compress(csv(f).encode()),
    "export.zip": lambda f: zipped({"README.txt": "About, this", "a.pdf": "%PDF-", "data/table.dta": stata(f)}),
    "table.parquet": binary(lambda f, sink: f.to_parquet(sink)),
    "lines.jsonl": lambda f: f.to_json(orient="records", lines=True).encode(),
}
