"""Whatever is in a file, loading gives specs or problems, and never an exception."""

import copy
import json
import random

import pytest
import yaml

from reconciler.demo.folder import examples
from reconciler.loader.dump import monitor_yaml
from reconciler.model.monitor import MonitorSpec
from tests.loader.specs import loaded, valid

EXAMPLES = {path.name: path.read_bytes() for path in sorted(examples().glob("*.yaml"))}
ROUNDS = 150

ODD_VALUES = [
    *(None, True, -1, 1e308, 10**30, [], {}, [[]], [None], [{}], {"a": None}, {"default": {}}),
    *(
        "",
        " ",
        "\0",
        "\ud800",
        "nan",
        "1e999",
        "0001-01-01",
        "..",
        "~nobody",
        "a.b.c",
        "`",
        "s3://",
    ),
    *("${", "$${", "${var.}", "${var.lake}", "${var.lake.x}", "${env:A}", "${bundle.}", "9" * 5000),
]
ODD_BYTES = [*(bytes([byte]) for byte in b":-#&*!|>'\"%@`[]{},?\t\n\r \0\xff$"), b"<<: ", b"---\n"]


def containers(value):
    if isinstance(value, dict | list) and value:
        yield value
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


def with_an_odd_value(content, rng):
    document = yaml.load(content, yaml.CSafeLoader)
    parent = rng.choice(list(containers(document)))
    keys = list(parent) if isinstance(parent, dict) else range(len(parent))
    if isinstance(parent, dict) and rng.random() < 0.3:
        keys = [*MonitorSpec.model_fields, "rule_sets", "lifecycle", "resources", "default", ""]
    parent[rng.choice(keys)] = copy.deepcopy(rng.choice(ODD_VALUES))
    return json.dumps(document, indent=1).encode()


def with_odd_bytes(content, rng):
    at = rng.randrange(len(content))
    return content[:at] + rng.choice(ODD_BYTES) + content[at + rng.choice([0, 1, 9, 10_000]) :]


@pytest.mark.parametrize("damage", [with_an_odd_value, with_odd_bytes])
def test_damaged_examples_load_or_say_where_they_are_wrong(tmp_path, damage):
    rng, refused = random.Random(1), 0
    for _ in range(ROUNDS):
        name = rng.choice(list(EXAMPLES))
        files = EXAMPLES | {name: damage(EXAMPLES[name], rng)}
        desired = loaded(tmp_path, files, rng.choice([None, "production"]))
        refused += bool(desired.errors)
        assert all(error.line for error in desired.errors), desired.errors
        for spec in desired.monitors.values():
            assert MonitorSpec.model_validate_json(spec.model_dump_json()) == spec
    assert ROUNDS / 4 < refused < ROUNDS


@pytest.mark.parametrize(
    "owner", ["no", "null", "010", "a: b # c", "${var.x} $${", "a\n b", "é\x85x"]
)
def test_a_dumped_spec_loads_as_itself(tmp_path, owner):
    originals = valid(tmp_path, EXAMPLES).monitors
    for name, original in originals.items():
        spec = original.model_copy(update={"owner": owner})
        dumped = valid(tmp_path, {f"{name}.yaml": monitor_yaml(name, spec).encode()})
        assert dumped.monitors[name] == spec
