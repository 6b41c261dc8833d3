"""Write the files that follow from code and results: `python dev.py generate`. A test keeps them current."""

import json
from pathlib import Path
from typing import Any

import findings

from routing_monitor.base.files import write_text
from routing_monitor.schema.plan import Plan
from routing_monitor.schema.published import json_schemas, readable

ROOT = Path(__file__).parents[1]
_TYPES = {"string": "text", "integer": "whole number", "number": "number", "boolean": "true or false"}


def kind(field: dict[str, Any]) -> str:
    if "$ref" in field:
        name = field["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in field:
        return " or ".join(kind(each) for each in field["anyOf"] if each.get("type") != "null")
    if "enum" in field or "const" in field:
        return ", ".join(f"`{value}`" for value in field.get("enum") or [field["const"]])
    if field["type"] == "array":
        return f"list of {kind(field['items'])}"
    if field["type"] == "object":
        return f"{kind(next(iter(field['patternProperties'].values())))}, by name"
    return _TYPES[field["type"]]


def section(name: str, record: dict[str, Any]) -> list[str]:
    lines = [
        f"## {name}",
        "",
        record["description"],
        "",
        "| Key | Takes | Default | Meaning |",
        "|---|---|---|---|",
    ]
    for key, field in record["properties"].items():
        default = field.get("default")
        nested = isinstance(default, dict) or (isinstance(default, list) and dict in map(type, default))
        shown = "" if nested or default in (None, "", []) else f"`{json.dumps(default)}`"
        shown = "required" if key in record.get("required", []) else shown
        meaning = " ".join(field.get("description", "").split())
        lines.append(f"| `{key}` | {kind(field)} | {shown} | {meaning} |")
    return [*lines, ""]


def generated() -> dict[str, str]:
    plan = Plan.model_json_schema()
    lines = [
        "# The study file",
        "",
        "Generated from the code. Editors get the same from `schema/study.schema.json`.",
        "",
    ]
    for name, record in {"Plan": plan, **plan["$defs"]}.items():
        lines += section(name, record)
    schemas = {f"schema/{name}": readable(schema) for name, schema in json_schemas().items()}
    return {**schemas, "docs/study-file.md": "\n".join(lines), "docs/findings.md": findings.page()}


if __name__ == "__main__":
    for path, text in generated().items():
        write_text(ROOT / path, text)
