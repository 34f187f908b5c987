"""Delimited text, plain or compressed, as cells of text."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import clevercsv
import pyarrow
import pyarrow.csv

from replication.inputs.files.cells import MOST_BYTES, Cells, refuse_too_many
from replication.inputs.files.header import SAMPLED_ROWS, Header, find_header, row_names

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SEPARATORS = [",", ";", "\t", "|", " "]
_SNIFFED_CHARACTERS, _FEWEST_SNIFFED_LINES = 20_000, 5


class TextLayout(NamedTuple):
    separator: str
    quote: str
    escape: str | None
    header: Header
    body: memoryview  # in UTF-8
    marked: bool  # by a byte-order mark


def read_layout(path: Path, encoding: str | None) -> TextLayout:
    with _unpacked(path) as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise ValueError(f"unpacked, it is over the limit of {MOST_BYTES >> 30} GB. Save a part of it")
    marked = content.startswith(codecs.BOM_UTF8)
    content = content.decode(encoding or "utf-8").removeprefix("\ufeff").encode() + b"\n"
    if (nul := content.find(b"\0")) >= 0:
        line = content.count(b"\n", 0, nul) + 1
        raise ValueError(f"line {line:,} holds a NUL byte. The file is damaged, or needs --encoding utf-16")
    lines = [line.rstrip("\r\n") for line in islice(_lines(content), SAMPLED_ROWS) if line.strip()]
    separator, quote, escape = _dialect(lines)
    if separator == " " and _is_aligned(lines, quote):
        content = _single_spaced(content.decode(), quote).encode()
    reader = csv.reader(_lines(content), delimiter=separator, quotechar=quote, escapechar=escape)
    rows, ends = zip(*((row, reader.line_num) for row in islice(reader, SAMPLED_ROWS)), strict=True)
    header = find_header(rows)
    start = sum(len(line.encode()) for line in islice(_lines(content), ends[header.first_data_row - 1]))
    return TextLayout(separator, quote, escape, header, memoryview(content)[start:], marked)


def cells_of(layout: TextLayout) -> Cells:
    names = layout.header.names

    def on_ragged(row: Any) -> str:
        return "error" if row.text.strip(f' \t"{layout.separator}') else "skip"

    if not layout.body:
        raise ValueError("it has no rows of data")
    batches = pyarrow.csv.open_csv(
        pyarrow.py_buffer(layout.body),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator,
            quote_char=layout.quote,
            escape_char=layout.escape or False,
            newlines_in_values=True,
            invalid_row_handler=on_ragged,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.large_string())),
    )
    read, rows = [], 0
    for batch in batches:
        read.append(batch)
        refuse_too_many(rows := rows + len(batch), len(names))
    frame = pyarrow.Table.from_batches(read, batches.schema).to_pandas()
    usual = "." if layout.separator == "," else None
    return Cells(frame, False, usual, row_names=row_names(frame), notes=layout.header.notes)


def _unpacked(path: Path) -> IO[bytes]:
    if path.suffix.lower() != ".zip":
        return COMPRESSIONS.get(path.suffix.lower(), open)(path, "rb")
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1] != "/"]
        if len(members) != 1 or not members[0].lower().endswith((".csv", ".tsv", ".tab", ".txt")):
            raise ValueError(f"it holds {members[:5]} and not one text file. Unpack the file that you want")
        return archive.open(members[0])


def _lines(content: bytes) -> IO[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _dialect(lines: list[str]) -> tuple[str, str, str | None]:
    if not lines:
        raise ValueError("it is empty")
    count = max(_FEWEST_SNIFFED_LINES, _SNIFFED_CHARACTERS // max(map(len, lines)))
    found = clevercsv.Sniffer().sniff(_single_spaced("\n".join(lines[:count]), '"'), _SEPARATORS)
    if found is None:
        raise ValueError("its separator is unclear. Save it with commas between the fields")
    return found.delimiter or ",", found.quotechar or '"', "\\" if found.escapechar == "\\" else None


def _single_spaced(text: str, quote: str) -> str:
    """Without the spaces that start or end a line or repeat another, except between quotes."""
    return re.sub(rf"({quote}[^{quote}\n]*{quote})|(?<![^\r\n]) +| +(?![^ \r\n])", r"\1", text)


def _is_aligned(lines: list[str], quote: str) -> bool:
    """Whether runs of spaces line up the columns. If they mark empty fields, rows are uneven without them."""

    def even_rows(lines: list[str]) -> int:
        return max(Counter(map(len, csv.reader(lines, delimiter=" ", quotechar=quote))).values())

    spaced = [_single_spaced(line, quote) for line in lines]
    return spaced != lines and even_rows(spaced) >= even_rows(lines)
