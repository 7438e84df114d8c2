"""A table in each form that people save one in."""

import io


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def binary(write):
    def form(frame):
        write(frame, sink := io.BytesIO())
        return sink.getvalue()

    return form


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
    "stata.dta": binary(lambda f, sink: f.to_stata(sink, write_index=False, version=118)),
    "table.parquet": binary(lambda f, sink: f.to_parquet(sink)),
    "lines.jsonl": lambda f: f.to_json(orient="records", lines=True).encode(),
}
