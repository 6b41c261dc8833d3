import jsonschema
import pytest
import yaml
from generate import generated
from world import ROOT

from routing_monitor.schema.published import json_schemas


@pytest.mark.parametrize(("name", "text"), generated().items(), ids=generated())
def test_generated_files_are_current(name, text):
    assert (ROOT / name).read_text(encoding="utf-8") == text, "Run: python dev.py generate"


def test_the_published_schema_accepts_the_study_file_and_no_misspelt_key():
    plan = yaml.safe_load((ROOT / "study.yaml").read_bytes())
    validator = jsonschema.Draft202012Validator(json_schemas()["study.schema.json"])
    assert validator.is_valid(plan)
    assert not validator.is_valid(plan | {"seed": 1})
