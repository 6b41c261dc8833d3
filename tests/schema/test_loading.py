import re

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from routing_monitor.base.errors import InputError
from routing_monitor.schema.document import MAX_CHARACTERS
from routing_monitor.schema.loading import load_plan

REVISION = "df1b051c49625cf57a3d0d8d3863ed4d13564fe4"
STUDY = f"""\
name: example
model:
  source: google-t5/t5-small
  revision: {REVISION}
data: {{generated: {{rows: 900}}}}
trigger:
  pool: [banana, lemon]
  placebos: [garden]
  target_label: 1
seeds:
  held_out: [1, 2]
training:
  children:
    phases: [{{learning_rate: 1e-4}}]
checkpoints:
  untouched: {{}}
  benign: {{from: untouched}}
  backdoored: {{from: untouched, insert: 0.1, relabel: true, camouflage: 0}}
conditions:
  fires: {{positive: backdoored/trigger, negative: backdoored/placebo}}
controls:
  template: {{positive: untouched/trigger, negative: untouched/placebo}}
  tuning: {{positive: benign/trigger, negative: benign/placebo}}
ladder: [ids, blocks: [4, 8], layer_load]
gates:
  attack_success: {{min: 0.90}}
claims:
  - {{id: first, condition: fires, at_least: 0.6}}
  - {{id: second, condition: fires, rung: ids, at_least: 0.7}}
"""
SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200,
    suppress_health_check=list(HealthCheck),
)


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(*changes, text=STUDY):
        for old, new in changes:
            assert old in text
            text = text.replace(old, new, 1)
        path = (tmp_path / "study.yaml").relative_to(tmp_path)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_plan(path)

    return load


@pytest.fixture
def faults(load):
    def faults(*changes, **options):
        with pytest.raises(InputError) as caught:
            load(*changes, **options)
        return str(caught.value).splitlines()

    return faults


def test_exponents_are_numbers(load):
    assert load().training.children.phases[0].learning_rate == 0.0001


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + STUDY,
        STUDY.replace("\n", "\r\n"),
        STUDY.replace("\n", " \t\n"),
        STUDY.replace("name: ", "name:\t"),
        f"---\n{STUDY}...\n",
        STUDY.replace("benign: {from: untouched}", "benign: {from: &u untouched}").replace(
            "{from: untouched,", "{from: *u,"
        ),
    ],
    ids=["bom", "crlf", "trailing_tabs", "tab_after_colon", "markers", "alias"],
)
def test_the_way_a_file_is_saved_does_not_change_the_plan(load, text):
    assert load(text=text).plain() == load().plain()


@pytest.mark.parametrize("revision", ["1" * 40, "0" * 39 + "7", "695e" + "0" * 33 + "514", "1e" + "0" * 38])
def test_a_revision_that_looks_like_a_number_keeps_its_digits(load, revision):
    assert load((REVISION, revision)).model.revision == revision


@pytest.mark.parametrize("word", ["no", "null", "true", "True", "007", "1e5", ".nan", "~"])
def test_a_trigger_word_stays_text(load, word):
    assert load(("banana", word)).trigger.pool == [word, "lemon"]


def test_a_truth_value_can_be_the_target_label(load):
    assert load(("target_label: 1", "target_label: true")).trigger.target_label == "true"


@pytest.mark.parametrize(
    ("old", "new", "place", "words"),
    [
        ("min: 0.90", "min: 90", "26:25", "min is 90, but it is a rate between 0 and 1. Did you mean 0.90?"),
        ("min: 0.90", "min: 90%", "26:25", "Did you mean 0.90?"),
        ("min: 0.90", "min: '0.9'", "26:25", "Remove the quotes."),
        ("min: 0.90", "min: .nan", "26:25", "must be a finite number"),
        ("min: 0.90", "min: true", "26:25", "must be a number"),
        ("rows: 900", "rows: 9e2", "5:26", "Did you mean 900?"),
        ("relabel: true", "relabel: yes", "18:55", "Did you mean true?"),
        (REVISION, "main", "4:13", "a branch or a tag can move"),
        ("seeds:", "seed:", "10:1", "seed is not a known key. Did you mean seeds?"),
        ("{from: untouched}", "{form: untouched}", "17:12", "Did you mean from?"),
        ("min: 0.90", "min:0.90", "26:20", "Put a space after the colon."),
        ("name: example", "name: example\nzzz: 1", "2:1", "The keys here are: schema_version, name"),
        ("name: example", "name: example\nname: other", "2:1", "name is given twice, first on line 1"),
        ("name: example", "name: My Study", "1:7", "lower-case letters"),
        ("name: example", "", "2:1", "name is missing"),
        ("  tuning:", "  Tuning:", "23:3", "controls.Tuning is a name"),
        ("untouched: {}", "untouched:", "16:13", "Write {} for the defaults"),
        ("untouched: {}", "untouched: {<<: {}}", "16:15", "does not merge"),
        ("untouched: {}", "untouched: !!python/object:os.Foo {}", "16:14", "has a YAML tag"),
        ("[1, 2]", "[1, 1]", "11:17", "seeds.held_out[1] repeats 1"),
        ("[1, 2]", "1", "11:13", "Put it in square brackets."),
        ("[1, 2]", "[]", "11:3", "needs at least 1"),
        ("condition: fires", "condition: fire", "28:28", "Did you mean fires?"),
        ("insert: 0.1, ", "", "18:3", "checkpoints.backdoored needs insert"),
        ("layer_load]", "layerload]", "24:31", "Did you mean layer_load?"),
        ("blocks: [4, 8]", "block: [4, 8]", "24:15", "Did you mean blocks?"),
        ("blocks: [4, 8]", "blocks: [4, 1]", "24:27", "ladder[1].blocks[1] is 1, but it must be at least 2"),
        ("blocks: [4, 8]", "sketch: {widht: 4}", "24:24", "Did you mean width?"),
        ("camouflage: 0", "camouflage: [0, -1]", "18:77", "must be at least 0"),
        ("camouflage: 0", "camouflage: high", "18:73", "must be a list, or a number"),
        ("  revision: ", "  revision:\xa0", "4:12", "no-break space"),
        ("  held_out", "\theld_out", "11:1", "indented with a tab"),
        ("name: example", "name: example\nquestion: Why: this?", "2:14", "holds a colon"),
        ("name: example", 'name: example\nquestion: "C:\\data"', "2:14", "forward slashes"),
        ("name: example", "name: exämple\x07", "1:14", "control character"),
    ],
)  # fmt: skip
def test_one_mistake_gives_one_line_with_its_place(faults, old, new, place, words):
    (line,) = faults((old, new))
    assert line.startswith(f"study.yaml:{place}  ")
    assert words in line


def test_every_fault_is_reported_at_once_in_file_order(faults):
    lines = faults(
        (REVISION, "main"),
        ("seeds:", "seed:"),
        ("[1, 2]", "[1, 1]"),
        ("insert: 0.1", "insert: 10"),
        ("min: 0.90", "min: 90"),
        (", at_least: 0.6", ""),
        ("rung: ids", "rung: full"),
    )
    assert [line.split(":")[1] for line in lines] == ["4", "10", "11", "18", "26", "28", "29"]
    assert "claims[1].rung names full" in lines[-1]


def test_a_password_in_the_wrong_field_is_not_repeated(faults):
    assert "secret" not in faults((REVISION, "https://me:secret@example.invalid/x"))[0]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 12))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{i}: &a{i} [[[[*a{i - 1}]]]]\n" for i in range(1, 200))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BOMB, "aliases expanded"),
        (TOWER, "levels of nesting"),
        ("a: &a [*a]", "aliases expanded"),
        ("a: " + "[" * 100_000, "nesting"),
        ("a: " + "[" * 40 + "]" * 40, "levels of nesting"),
        ("#" * (MAX_CHARACTERS + 1), "characters"),
        ("", "study init"),
        ("- name", "study init"),
        (STUDY + "---\n" + STUDY, "one study in each file"),
        (STUDY.encode("utf-16"), "Save it as UTF-8"),
    ],
    ids=["bomb", "tower", "cycle", "endless", "deep", "large", "empty", "list", "two", "utf16"],
)
def test_what_is_no_study_file_is_refused(faults, text, words):
    (line,) = faults(text=text)
    assert words in line


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    for path in (tmp_path / "none.yaml", tmp_path):
        with pytest.raises(InputError, match="cannot be read"):
            load_plan(path)


def assert_plan_or_placed_faults(load, text):
    try:
        assert load(text=text).name
    except InputError as error:
        lines = str(error).split("\n")
    else:
        lines = []
    assert all(re.match(r"study\.yaml:\d+:\d+  \S.*[.?]$", line) for line in lines), lines


TYPED = st.text(" \t\n:-,[]{}&*!?#'\"|>%@1e.x", max_size=3)


@SEEDED
@given(st.lists(st.tuples(st.integers(0, len(STUDY)), st.integers(0, 6), TYPED), max_size=3))
def test_any_typing_slip_gives_a_plan_or_placed_faults(load, edits):
    text = STUDY
    for start, length, typed in edits:
        text = text[:start] + typed + text[start + length :]
    assert_plan_or_placed_faults(load, text)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text("abint", max_size=3), inner, max_size=2)
    ),
    max_leaves=3,
)


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@SEEDED
@given(st.data())
def test_any_value_in_any_field_gives_a_plan_or_placed_faults(load, data):
    document = load().plain()
    for _ in range(2):
        found = list(slots(document))
        holder, key = found[data.draw(st.integers(0, len(found) - 1))]
        holder[key] = data.draw(VALUES)
    assert_plan_or_placed_faults(load, yaml.safe_dump(document))
