import pytest

from lattinet.errors import InputError
from lattinet.experiments import lemam, registry


def test_a_papers_name_stands_for_its_experiments():
    assert registry.find("LEMAM") == registry.find("Feng") == ("examples", "iris", "wine")
    assert registry.find("Takagi Sugeno") == registry.find("sugeno") == ("sugeno",)
    assert set().union(*registry.PAPERS.values()) <= set(registry.EXPERIMENTS)
    with pytest.raises(InputError, match="or a paper: lemam, rmam"):
        registry.find("lemon")


def test_all_three_memories_recall_example_4_as_published():
    assert [row[1:] for row in lemam.examples().sections[3].rows] == [[4, 4, "all"]] * 3
