import csv
import io
import json
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from routing_monitor.base.errors import InputError
from routing_monitor.data import delimited, read_texts, tables
from routing_monitor.data.tables import read_table

TEXTS = ["a fine film", "NA", "null", '"so" it opens', 'she said "no", twice', "café; naïve", "007"]
ROWS = [[text, str(index % 2)] for index, text in enumerate(TEXTS)]
SEEDED = settings(
    derandomize=True, database=None, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck)
)


def written(rows=ROWS, header=("text", "label"), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows([header, *rows])
    return out.getvalue()


def jsonl(rows=ROWS, header=("text", "label")):
    return "".join(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)


def parquet(rows=ROWS):
    out = io.BytesIO()
    pq.write_table(pa.table({"Text": [r[0] for r in rows], "label": [int(r[1]) for r in rows]}), out)
    return out.getvalue()


@pytest.fixture
def save(tmp_path):
    def save(content, name="data"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def read(save):
    return lambda content: [values for _, values in read_table(save(content), ["text", "label"], "data")]


RAW_TSV = "text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in ROWS)
FORMS = {
    "csv": written(),
    "bom_and_crlf": "\ufeff" + written(lineterminator="\r\n"),
    "old_mac": written(lineterminator="\r"),
    "semicolons": "sep=;\n" + written(delimiter=";"),
    "all_quoted": written(quoting=csv.QUOTE_ALL),
    "header_case_and_spaces": written(header=(" Text ", "LABEL ")),
    "title": "Reviews, by text and label\n\n" + written(),
    "blank_rows": written().replace("\nNA", "\n\n,\n  \nNA") + ",\n\n",
    "trailing_delimiters": written([[*row, ""] for row in ROWS]),
    "index_column": written([[i, *row] for i, row in enumerate(ROWS)], ("", "text", "label")),
    "joined_files": written(ROWS[:3]) + written(ROWS[3:]),
    "raw_tsv": RAW_TSV,
    "spaced_tsv": RAW_TSV.replace("\t", " \t "),
    "quoted_tsv": written(delimiter="\t"),
    "jsonl": jsonl(),
    "jsonl_from_windows": "\ufeff\r\n" + jsonl(header=("Text", "Label")).replace("\n", "\r\n\r\n"),
    "parquet": parquet(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_saved_form_gives_the_same_rows(read, form):
    assert read(FORMS[form]) == ROWS


def test_unbalanced_quotes_in_a_raw_tsv_swallow_no_row(read):
    assert read('text\tlabel\n"opens\t0\ncloses"\t1\n"whole"\t0\n') == [
        ['"opens', "0"],
        ['closes"', "1"],
        ['"whole"', "0"],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (written(header=("sentence", "label")), "no column named text. Its columns are: sentence, label"),
        (written(header=("Text", "TEXT")), "2 columns named text"),
        ("secret words,0\nmore,1\n", "needs a header line"),
        ("text,label\nok,0\nsecret, words,1\n", "data:3 has 3 fields"),
        (
            'text,label\n"two\nlines",0\n"secret" words,1\n',
            "data:4 has a field that opens with a double quote",
        ),
        ('text,label\n"secret,0\nok,1\n', "data:2 has a field that opens"),
        (written().encode("utf-16"), "Save it as UTF-8"),
        (written().encode("cp1252"), "Save it as UTF-8"),
        (jsonl() + '{"text": "secret', "data:8 is not one complete JSON object"),
        ('[\n{"text": "secret", "label": 0}\n]', "no brackets around them"),
        ('{"text": ' + "[" * 100_000, "data:1 is not one complete JSON object"),
        ('{"text": ["secret"], "label": 0}', "data:1 has a list in the column text"),
        ('{"text": "secret \\ud800", "label": 0}', "half a Unicode character"),
        (jsonl() + '{"text": "secret"}', "data:8 has no column named label"),
        (parquet()[:-20], "damaged or incomplete Parquet"),
    ],
    ids=range(16),
)
def test_a_bad_file_is_refused_by_line_without_quoting_it(read, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(content)
    assert "secret" not in str(caught.value)


def test_size_limits(read, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROW_GROUP_BYTES", 10)
    with pytest.raises(InputError, match="row group"):
        read(parquet())
    with pytest.raises(InputError, match="has a line of over"):
        read("text,label\n" + "x" * (delimited.MAX_LINE + 1))


@SEEDED
@given(
    st.lists(
        st.text("ab é,;|\t\n\"'{", min_size=1).map(lambda text: f"{text}x".strip()), min_size=1, max_size=4
    ),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_csv_writer_wrote_is_read_back(read, texts, delimiter, quoting):
    # Such a text, once quoted, is also two rows of a TSV file that has no quoting.
    assume(delimiter != "\t" or not any("\t" in text and "\n" in text for text in texts))
    rows = [[text, "1"] for text in texts]
    assert read(written([row[::-1] for row in rows], ("label", "text"), delimiter=delimiter)) == rows
    assert read(written(rows, delimiter=delimiter, quoting=quoting)) == rows
    assert read(jsonl(rows)) == rows


@SEEDED
@given(st.sampled_from(sorted(FORMS)), st.integers(0, 999), st.integers(0, 4), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused(read, form, start, length, junk):
    content = FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode()
    start %= len(content)
    try:
        rows = read(content[:start] + junk + content[start + length :])
    except InputError:
        return
    assert all(len(row) == 2 for row in rows)


def test_ids_count_rows_or_come_from_a_column(save):
    path = save("id,text\nx7,one\n\nx9,two\n")
    assert list(read_texts(path)) == [("1", "one"), ("2", "two")]
    assert list(read_texts(path, id_column="id")) == [("x7", "one"), ("x9", "two")]


def test_a_txt_file_has_one_text_a_line_unless_a_spreadsheet_saved_it(save):
    assert list(read_texts(save('\ufeff"a", b\r\n\r\n{c\r\n', "a.txt"))) == [("1", '"a", b'), ("2", "{c")]
    assert list(read_texts(save("id\tText\n5\tone\n", "a.txt"))) == [("1", "one")]


def test_a_single_column_keeps_its_commas(save):
    assert list(read_texts(save("text\none, two\n"))) == [("1", "one, two")]
    assert list(read_texts(save('text\n"one, two"\n"three\nfour"\n'))) == [
        ("1", "one, two"),
        ("2", "three\nfour"),
    ]


def test_an_empty_text_and_a_missing_file_are_refused(save, tmp_path):
    with pytest.raises(InputError, match="data:3 has no text"):
        list(read_texts(save("id,text\n1,one\n2,\n")))
    with pytest.raises(InputError, match="cannot be read"):
        list(read_texts(tmp_path / "none.txt"))


@pytest.mark.parametrize("write", [written, jsonl, lambda rows: written(rows, delimiter="\t")])
def test_texts_are_streamed(save, write):
    path = save(write([["word " * 400, "0"]] * 2000))
    tracemalloc.start()
    count = sum(1 for _ in read_texts(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2000
    assert peak < path.stat().st_size / 5


def values(tmp_path, text):
    (tmp_path / "table").write_bytes(text.encode())
    return [row for _, row in read_table(tmp_path / "table", ["text", "label"], "table")]


def test_spreadsheets_joined_end_to_end_give_no_header_row(tmp_path):
    assert values(tmp_path, f"\ufeff{written()}\ufeff{written(header=('Text', 'Label'))}") == ROWS * 2


def test_stray_quotes_and_a_short_row_lose_no_rows(tmp_path):
    lines = ['"opens here\t1', "second row\t0", 'third is 12"\t0', "no label"]
    assert len(values(tmp_path, "\n".join(["text\tlabel", *lines]))) == 4
    with pytest.raises(InputError, match="one text or several rows"):
        values(tmp_path, "\n".join(["text\tlabel", lines[0], lines[3], lines[2]]))
