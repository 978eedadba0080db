"""Every file that ships for users to read or copy is valid against its JSON Schema."""

import json
import unittest

from jsonschema import Draft202012Validator

from tests.support.program import ROOT

SHIPPED = [
    "scenarios/**/*.json",
    "profiles/**/*.json",
    "data/presets/*.json",
    "data/*-profile.json",
    "examples/**/*.json",
]
KIND_BY_KEY = {
    "vary": "study",
    "training": "workload",
    "node": "scenario",
    "parameters": "profile",
    "jobs": "jobs",
}


def validator(kind):
    schema = json.loads((ROOT / f"schemas/{kind}.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def shipped_files():
    for path in sorted(path for pattern in SHIPPED for path in ROOT.glob(pattern)):
        content = json.loads(path.read_text())
        # A model's config has Hugging Face's format.
        if content.get("tool") != "collsim-probe" and "model_type" not in content:
            kind = next((kind for key, kind in KIND_BY_KEY.items() if key in content), None)
            yield path.relative_to(ROOT), kind, content


class SchemaTest(unittest.TestCase):
    def test_each_file_is_of_a_known_kind_and_each_kind_is_shipped(self):
        self.assertEqual({kind for _, kind, _ in shipped_files()}, set(KIND_BY_KEY.values()))

    def test_shipped_files_are_valid_until_a_key_is_misspelt(self):
        validators = {kind: validator(kind) for kind in KIND_BY_KEY.values()}
        for path, kind, content in shipped_files():
            with self.subTest(str(path)):
                validators[kind].validate(content)
                self.assertFalse(validators[kind].is_valid(content | {"verison": 1}))
