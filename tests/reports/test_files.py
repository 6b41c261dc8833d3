"""The files: their bytes, their numbers, and what happens to missing values and to users' text."""

import csv
import io
import os
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console

from routing_monitor.gates import rules
from routing_monitor.provenance.layout import is_inside
from routing_monitor.reports import text
from routing_monitor.reports.terminal import summary
from routing_monitor.schema.results import Estimate

MARKUP = r"=1+1 <u>x</u> [red]y[/red] [a](b) *c* | $\frac$ \input{d} 5% & é中" + "\n# e\x1b[31m"
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])

RENDER_AGAIN = """
import sys
from pathlib import Path
from routing_monitor.reports.terminal import summary
assert not {"matplotlib", "jinja2"} & sys.modules.keys()
from routing_monitor.reports.render import render
from routing_monitor.schema.provenance import Manifest, Registration
from routing_monitor.schema.published import read_record
from routing_monitor.schema.results import Results

run = Path(sys.argv[1])
files = render(
    read_record(Results, run / "results.json"),
    read_record(Registration, run / "registration.json"),
    read_record(Manifest, run / "manifest.json").predicate.provenance,
)
assert not {"torch", "matplotlib.pyplot"} & sys.modules.keys()
print(len(files), [name for name, content in files.items() if (run / name).read_bytes() != content])
"""


@pytest.fixture(scope="module")
def files(records):
    return records.files()


def rows(content):
    return list(csv.DictReader(io.StringIO(content)))


def words_in(svg):
    return " ".join(each.text or "" for each in ElementTree.fromstring(svg).iterfind(".//{*}text"))


def test_another_process_with_other_settings_gives_the_same_bytes(smoke, files, tmp_path):
    style = "font.size: 20\naxes.grid: True\nsavefig.bbox: tight\ntext.usetex: True\nimage.origin: lower\n"
    (tmp_path / "matplotlibrc").write_text(style, encoding="utf-8")
    changed = {"MPLBACKEND": "tkagg", "SOURCE_DATE_EPOCH": "86400", "PYTHONHASHSEED": "7"}
    command = [sys.executable, "-c", RENDER_AGAIN, smoke.folder]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | changed, capture_output=True, text=True)
    assert done.stdout == f"{len(files)} []\n", done.stderr


def test_names_are_safe_and_every_link_leads_to_a_file(files):
    assert all(map(is_inside, files))
    tokens = [child for block in PARSER.parse(files["report.md"].decode()) for child in block.children or []]
    links = {token.attrs.get("href") or token.attrs["src"] for token in tokens if token.attrs}
    assert {"figures/auroc_same_model.svg", "figures/expert_load.svg", "tables/claims.tex"} <= links
    assert links <= files.keys()
    assert b"/Type3" not in files["figures/auroc_same_model.pdf"]


def test_the_csv_files_hold_every_value_exactly(records, files):
    measurements = records.results.measurements
    means = rows(files["tables/measurements.csv"].decode())
    for row, each in zip(means, measurements, strict=True):
        assert (row["comparison"], row["rung"]) == (each.comparison, each.rung)
        for metric, mean in each.mean.items():
            assert (float(row[metric]), float(row[f"{metric} low"])) == (mean.value, mean.low)
    assert len(rows(files["tables/cells.csv"].decode())) == sum(len(each.seeds) for each in measurements)
    assert len(rows(files["tables/gates.csv"].decode())) == len(records.results.gates)


def test_controls_and_baselines_are_shown(records, files):
    plain = [m for m in records.results.measurements if (m.protocol, m.rows) == ("same_model", "all")]
    expected = {(m.role, m.rung): m.mean["auroc"].value for m in plain if m.role in ("template", "identity")}
    table = rows(files["tables/controls.csv"].decode())
    assert {
        (role, row["rung"]): float(row[f"{role}, logistic"]) for row in table for role, _ in expected
    } == expected
    assert b"<h3>Template and identity controls</h3>" in files["report.html"]
    privacy = rows(files["tables/privacy.csv"].decode())
    assert [row["attacker gets"] for row in privacy[:2]] == ["chance", "length only"]


def test_a_sweep_is_drawn_beside_its_controls_and_a_blocked_claim_is_stamped(records):
    results, plan = records.results, records.registration.plan.plain()
    weights = [0, 0.3, 1, 3]
    plan["checkpoints"]["sly"] = plan["checkpoints"]["backdoored"] | {"camouflage": weights}
    plan["conditions"]["hidden"] = {"positive": "sly/trigger", "negative": "sly/placebo"}
    fires = [m for m in results.measurements if m.role == "condition"]
    backdoor = next(each for each in results.behaviour_means if each.kind == "backdoored")
    copies = [
        m.model_copy(update=dict.fromkeys(["comparison", "fitted_on"], f"hidden@{w}"))
        for w in weights
        for m in fires
    ]
    means = [backdoor.model_copy(update={"checkpoint": f"sly@{w}", "camouflage": w}) for w in weights]
    swept = records.with_plan(**plan).with_claim(id=r"$\nope$", status="blocked", outcome=None)
    drawn = swept.with_results(
        measurements=results.measurements + copies,
        behaviour_means=results.behaviour_means + means,
        gates=[rules.attack_success("sly@3", 2, None, 0.9)],
    ).files()
    labels = words_in(drawn["figures/auroc_same_model.svg"])
    for label in ("Conventional", "Adaptive", "hidden@0.3", "hidden@3 (2/3 valid)", "identity control"):
        assert label in labels
    assert labels.count("exposure control") == 2
    assert all(rung in labels for rung in records.registration.plan.rungs)
    for name in ("auroc_same_model", "camouflage", "frontier"):
        stamp = words_in(drawn[f"figures/{name}.svg"])
        assert "Descriptive" in stamp
        assert r"Blocked claims on these data: $\nope$" in stamp


def test_results_with_nothing_measured_render(records):
    results = records.results
    empty = [
        m.model_copy(
            update={
                "mean": {},
                "chance": {},
                "seeds": [s.model_copy(update={"metrics": {}}) for s in m.seeds],
            }
        )
        for m in results.measurements
    ]
    rates = dict.fromkeys(["clean_accuracy", "attack_success"])
    means = [each.model_copy(update=rates | {"camouflage": 1}) for each in results.behaviour_means]
    blocked = records.with_claim(status="blocked", outcome=None, estimate=None, p=None, values={}, rung=None)
    found = blocked.with_results(measurements=empty, behaviour_means=means, expert_load=[]).files()
    assert not any(name.startswith("figures/") for name in found)
    assert b"n/a" in found["report.md"]
    assert b"None" not in found["report.md"]


def test_results_with_no_entries_render(records):
    lists = {name: [] for name, value in records.results if isinstance(value, list)}
    page = records.with_results(**lists, data={}).files()["report.md"].decode()
    assert "The plan makes no claims" in page
    assert "no same-model measurement of the template control" in page


def test_one_seed_renders_without_intervals(records):
    single = [
        m.model_copy(update={"mean": {metric: Estimate(value=1) for metric in m.mean}, "seeds": m.seeds[:1]})
        for m in records.results.measurements
    ]
    found = records.with_claim(estimate=Estimate(value=1)).with_results(measurements=single).files()
    assert b"1.000 (no interval)" in found["report.md"]
    assert {"figures/auroc_same_model.pdf", "figures/leakage.pdf", "figures/frontier.pdf"} <= found.keys()


@pytest.fixture(scope="module")
def marked(records):
    """Markup in every place that holds a user's text."""
    data = records.registration.plan.data.plain() | {"credit": MARKUP}
    changed = records.with_plan(question=MARKUP, exploration=MARKUP, predecessor=MARKUP, data=data)
    first = changed.registration.versions[0]
    second = first.model_copy(update={"how": "amendment", "reason": MARKUP, "difference": [MARKUP]})
    changed = changed.with_registration(versions=[first, second]).with_provenance(model={"source": MARKUP})
    return changed.with_claim(id=MARKUP).with_results(study=MARKUP, data={MARKUP: 1})


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_markup_stays_text_in_html_and_markdown(marked):
    texts = marked.texts()
    for page in (Page(texts["report.html"]), Page(PARSER.render(texts["report.md"]))):
        assert page.text.count(text.printable(MARKUP)) == page.text.count("=1+1") >= 10
        assert not {"u", "em"} & set(page.tags)
    assert not any("\x1b" in content for content in texts.values())


def test_markup_stays_text_in_csv_and_latex(marked):
    texts = marked.texts()
    assert rows(texts["tables/data.csv"])[0]["rows"] == f"'{text.printable(MARKUP)}"
    assert (
        r"\textbar{} \$\textbackslash{}frac\$ \textbackslash{}input\{d\} 5\% \&" in texts["tables/data.tex"]
    )


def test_the_terminal_prints_markup_as_it_is_into_a_cp1252_pipe(marked):
    pipe = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)
    Console(file=pipe, width=200, force_terminal=False).print(summary(marked.results))
    printed = pipe.buffer.getvalue()
    assert b"[red]y[/red]" in printed
    assert b"attack success" in printed
    assert b"\x1b" not in printed


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text(r"a1_ .)*`[]()<>!#&;\|~$-+=:/" + "\n", min_size=1, max_size=12).filter(str.strip))
def test_any_text_survives_markdown(given_text):
    page = Page(PARSER.render(text.markdown(given_text)))
    assert (page.tags, page.text.strip()) == (["p"], text.printable(given_text))
