"""A custom metric's `output_data_type`: a type name, or Spark's JSON for a field or a type."""

import json

import pyarrow as pa

from reconciler.expressions import syntax
from reconciler.model.errors import BindError


def parse(text: str) -> pa.DataType:
    if not text.lstrip().startswith(("{", '"')):
        return syntax.parse_type(text)
    try:
        return _from_json(json.loads(text))
    except (ValueError, RecursionError):
        raise BindError("This is neither a type name nor valid JSON.") from None


def _from_json(node: object) -> pa.DataType:
    match node:
        case str():
            return syntax.parse_type(node)
        case {"type": "array", "elementType": element}:
            return pa.list_(_from_json(element))
        case {"type": "map", "keyType": key, "valueType": value}:
            return pa.map_(_from_json(key), _from_json(value))
        case {"type": "struct", "fields": [_, *_] as fields}:
            return pa.struct(map(_field, fields))
        case {"name": _, "type": kind}:
            return _from_json(kind)
    raise BindError('Expected a Spark field, such as {"name": "output", "type": "double"}.')


def _field(node: object) -> pa.Field:
    if not isinstance(node, dict) or not isinstance(node.get("name"), str):
        raise BindError("Each field of a struct needs a name and a type.")
    return pa.field(node["name"], _from_json(node))
