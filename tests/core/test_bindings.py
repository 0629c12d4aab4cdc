"""The compiled module against its stub, its checks of shapes, and the layers of its source."""

import ast
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from saratr import _core

LAYERS = ["runtime", "linalg", "image", "learn", "detect", "robust"]
STUB = ast.parse(Path(_core.__file__).with_suffix(".pyi").read_text(encoding="utf-8"))


def stub_arguments():
    """Each declared name's arguments. A class has those of its constructor, and a constant has None."""
    declared = {}
    for node in STUB.body:
        match node:
            case ast.FunctionDef(name, args) | ast.ClassDef(name, body=[ast.FunctionDef(args=args), *_]):
                declared.setdefault(name, [argument.arg for argument in args.args])
            case ast.AnnAssign(ast.Name(name)):
                declared[name] = None
    return declared


@pytest.fixture(params=_core.instruction_sets())
def bindings(request):
    module = import_module(f"saratr._core_{request.param}")
    return {name: value for name, value in vars(module).items() if not name.startswith("_")}


def test_the_stub_declares_exactly_what_the_core_has(bindings):
    in_python = {"instruction_set", "instruction_sets", "use_instruction_set"}
    assert set(stub_arguments()) == set(bindings) | in_python


def test_every_overload_has_the_stub_s_arguments_and_a_docstring(bindings):
    declared = stub_arguments()
    for name, binding in bindings.items():
        if not callable(binding):
            continue
        doc = (binding.__init__ if isinstance(binding, type) else binding).__doc__
        signatures = re.findall(r"^(?:\d\. )?\w+\((?!\*)(.*)\) -> ", doc, re.MULTILINE)
        assert signatures, name
        for signature in signatures:
            assert re.findall(r"(?:^|, )(\w+): ", signature) == declared[name], name
        assert binding.__doc__.rstrip().endswith("."), name


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.usefixtures("every_instruction_set")
def match_templates(**changes):
    bank = {"pictures": ones(2, 1024), "basis": ones(576, 4), "templates": ones(3, 4), "run_starts": [0]}
    search = {
        "max_row_shift": 1,
        "max_column_shift": 1,
        "count": 2,
        "coordinates": 2,
        "excluded": ones(2, 3) < 0,
    }
    return _core.match_templates(**bank | search | changes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: _core.count_votes(ones(3, 1), -1), "each pair of classes"),
        (lambda: match_templates(max_row_shift=-1), "shifts"),
        (lambda: match_templates(templates=ones(3, 5)), "basis"),
        (lambda: match_templates(run_starts=[0, 3]), "runs"),
        (lambda: match_templates(count=0), "shortlist"),
        (lambda: match_templates(excluded=ones(2, 2) > 0), "exclusions"),
        (lambda: _core.add_gram(ones(3, 3), ones(4, 2)), "shapes"),
        (lambda: _core.regress_on_features(ones(3, 3), ones(3, 1), ones(3, 2), ones(4, 1), [0]), "targets"),
        (lambda: _core.darkness_by_side(ones(1, 64 * 64), [0]), "canvas"),
        (lambda: _core.middle_windows(ones(2, 23 * 23)), "shifts"),
        (lambda: _core.regress(ones(4, 4), ones(3, 1), ones(4), np.array([0])), "targets"),
        (
            lambda: _core.describe(ones(1, 0), [0], ones(1, 4), {}, {}, True, True, True),
            "setting .* is missing",
        ),
    ],
)
def test_wrong_shapes_are_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_each_folder_includes_only_from_those_before_it():
    headers = list((Path(__file__).parents[2] / "cpp" / "saratr").rglob("*.hpp"))
    assert {header.parent.name for header in headers} == set(LAYERS)
    for header in headers:
        included = re.findall(r'#include "(?:saratr/)?([^/"]+)', header.read_text(encoding="utf-8"))
        assert set(included) <= set(LAYERS[: LAYERS.index(header.parent.name) + 1]), header
