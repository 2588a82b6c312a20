"""docs/openapi.yaml, as the judge of what a node answers."""

import json
import re
from collections.abc import Iterator

import yaml
from jsonschema import Draft202012Validator

from harness.api import Object
from harness.binary import REPOSITORY
from harness.client import Response

DOCUMENT: Object = yaml.load((REPOSITORY / "docs/openapi.yaml").read_text(), yaml.CSafeLoader)
# By method and path template.
OPERATIONS: dict[tuple[str, str], Object] = {
    (method.upper(), template): operation
    for template, item in DOCUMENT["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}


def resolved(part: Object) -> Object:
    """With what its `$ref` names in place of that, and the properties of both."""
    if "$ref" not in part:
        return part
    _, _, section, name = part["$ref"].split("/")
    named: Object = DOCUMENT["components"][section][name]
    whole = named | {key: value for key, value in part.items() if key != "$ref"}
    if "properties" in whole:
        whole["properties"] = named.get("properties", {}) | part.get("properties", {})
    return whole


def check(method: str, path: str, response: Response) -> set[str]:
    """Fails unless the answer is as documented, and returns those of `fields` that it has."""
    [template] = [t for t in DOCUMENT["paths"] if re.fullmatch(re.sub("{.*?}", "[^/]+", t), path)]
    answers = OPERATIONS[method, template]["responses"]
    content = resolved(answers[str(response.status) if response.status < 400 else "default"])
    media_type = response.headers.get_content_type()
    schema = content["content"][media_type]["schema"]
    validator = Draft202012Validator(
        {**schema, "components": DOCUMENT["components"]},
        format_checker=Draft202012Validator.FORMAT_CHECKER,
    )
    values = list(_values(media_type, response.text))
    faults = [f"{e.json_path}: {e.message}" for v in values for e in validator.iter_errors(v)]
    assert not faults, f"{method} {path} is not as documented: {faults}"
    return {field for value in values for field in _fields_of(value, schema, template)}


def fields(schema: Object, owner: str) -> set[str]:
    """Every property and list item below it, named from the nearest schema that has a name."""
    schema, owner = _entered(schema, owner)
    parts = {f"{owner}.{name}": part for name, part in schema.get("properties", {}).items()}
    parts |= {f"{owner}[]": schema["items"]} if "items" in schema else {}
    return set(parts).union(*(fields(part, name) for name, part in parts.items()))


def _fields_of(value: object, schema: Object, owner: str) -> Iterator[str]:
    schema, owner = _entered(schema, owner)
    if isinstance(value, dict):
        for name in value.keys() & schema.get("properties", {}).keys():
            yield f"{owner}.{name}"
            yield from _fields_of(value[name], schema["properties"][name], f"{owner}.{name}")
    elif isinstance(value, list) and "items" in schema:
        for item in value:
            yield f"{owner}[]"
            yield from _fields_of(item, schema["items"], f"{owner}[]")


def _entered(schema: Object, owner: str) -> tuple[Object, str]:
    return resolved(schema), schema.get("$ref", "").rpartition("/")[2] or owner


def _values(media_type: str, text: str) -> Iterator[object]:
    if media_type == "application/x-ndjson":
        yield from map(json.loads, text.splitlines())
    else:
        yield json.loads(text) if media_type == "application/json" else text
