"""The fuzzers' targets on seeded random input, and on what the fuzzers have found."""

import random

import pytest

from ptarl_core.base import tensor_file
from ptarl_core.errors import ModelFileError
from ptarl_core.model.file import FORMAT, FORMAT_VERSION, Model
from tests.fuzz import targets

DIGITS = b"0123456789"
each_parser = pytest.mark.parametrize("target", [targets.table, targets.tensors])


@each_parser
def test_a_seed_is_read_rightly(target):
    for seed, rows in targets.SEEDS[target].items():
        assert target(seed) == rows


@each_parser
def test_a_mangled_input_is_read_or_refused(target):
    chance, outcomes = random.Random(0), []
    for seed in [*targets.SEEDS[target]] * 25:
        data = bytearray(seed)
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(len(data))
            data[place : place + chance.randrange(3)] = [chance.choice(b'\0\n",;[]{}-09\\\xff')]
        outcomes.append(target(bytes(data)))
        # Most of those edits break the syntax. Another digit reaches the checks behind it.
        data = bytearray(seed)
        data[chance.choice([i for i, byte in enumerate(seed) if byte in DIGITS])] = chance.choice(
            DIGITS
        )
        outcomes.append(target(bytes(data)))
    assert 10 <= outcomes.count(None) <= len(outcomes) - 10


def test_an_unedited_model_file_answers_as_its_model():
    for number, content in enumerate(targets.model_files()):
        assert targets.model_file(bytes([number])) == targets.answers(Model.from_bytes(content))


def test_an_edited_model_file_works_or_is_refused():
    chance = random.Random(0)
    outcomes = [targets.model_file(chance.randbytes(5)) for _ in range(200)]
    assert 20 <= outcomes.count(None) <= 180


def test_a_number_that_branches_like_a_category_is_refused():
    content, held = tensor_file.unpack(FORMAT, FORMAT_VERSION, targets.model_files()[1])
    (name,) = (name for name in held if name.endswith("/thresholds"))
    held[name] = held[name] * float("nan")
    with pytest.raises(ModelFileError, match="malformed"):
        Model.from_bytes(tensor_file.pack(FORMAT, FORMAT_VERSION, content, held))


def test_a_small_file_cannot_ask_for_a_huge_network():
    content, held = tensor_file.unpack(FORMAT, FORMAT_VERSION, targets.model_files()[0])
    content["spec"]["inputs"]["cardinalities"][0] = 10**10
    with pytest.raises(ModelFileError, match="larger network than it holds"):
        Model.from_bytes(tensor_file.pack(FORMAT, FORMAT_VERSION, content, held))
