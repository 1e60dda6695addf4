import pytest

from lattinet._base.parameters import parameters
from lattinet._catalog import KINDS, PAPER_NAMES, kind_arguments, model_class


@pytest.mark.parametrize("name", PAPER_NAMES)
def test_a_papers_name_stands_for_a_kind_and_its_options(name):
    first, *options = kind_arguments(name.upper())
    model = model_class(KINDS[first].unsupervised or KINDS[first].supervised)
    assert {flag.lstrip("-") for flag in options[::2]} <= {each.name for each in parameters(model)}


def test_a_kind_is_itself_in_any_case_and_another_word_is_left_for_the_error():
    assert kind_arguments("ART1") == ["art1"]
    assert kind_arguments("Nothing") == ["Nothing"]
