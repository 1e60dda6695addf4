"""Which columns are free text, and how their cells reach a model."""

import random
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from typer.testing import CliRunner

import lattinet
from lattinet.cli.app import app
from lattinet.columns import Encoder
from lattinet.errors import InputError
from lattinet.io.needs import Needs
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables.reader import TableReader

WORDS = [
    "the",
    "a",
    "of",
    "parcel",
    "box",
    "came",
    "late",
    "broken",
    "lovely",
    "quick",
    "and",
    "very",
    "not",
    "price",
    "was",
    "help",
]
CHINESE = [
    "质量",
    "很好",
    "太差",
    "物流",
    "服务",
    "满意",
    "失望",
    "价格",
    "便宜",
    "包装",
    "破损",
    "推荐",
]
THAI = ["สินค้า", "ดีมาก", "ส่งช้า", "ราคา", "บริการ", "พอใจ", "กล่อง", "เสียหาย"]
TIBETAN = ["ཁྱོད་", "དེ་རིང་", "ཡག་པོ་", "འདུག་", "སྒམ་", "ཡིན་", "ཆག་"]
SYLLABLES = ["ka", "lo", "mi", "ra", "ten", "vo", "sha", "ber"]
NAMES = [(first + second).title() for first in SYLLABLES for second in SYLLABLES]


def some(rng, words, fewest, most, between=" "):
    return between.join(rng.choices(words, k=rng.randint(fewest, most)))


def name(rng):
    return f"{rng.choice(NAMES[:32])} {rng.choice(NAMES[32:])}"


def address(rng):
    street = f"{rng.choice(NAMES)} {rng.choice(['Street', 'Road', 'Lane'])}"
    return f"{rng.randint(1, 999)} {street}, {rng.choice(NAMES)} {rng.randint(10_000, 99_999)}"


TEXTS = {
    "sentences": lambda rng: some(rng, WORDS, 4, 20).capitalize() + ".",
    "titles": lambda rng: some(rng, WORDS, 1, 6).title(),
    "capitals": lambda rng: some(rng, WORDS, 3, 8).upper(),
    "template": lambda rng: (
        f"Order {rng.randint(1, 9999)} came and it was {some(rng, WORDS, 2, 2)}"
    ),
    "repeated": lambda rng: some(random.Random(rng.randrange(150)), WORDS, 4, 9),
    "chinese": lambda rng: some(rng, CHINESE, 2, 8, ""),
    "tibetan": lambda rng: some(rng, TIBETAN, 5, 12, ""),
    "thai": lambda rng: some(rng, THAI, 3, 9, ""),
}
OTHERS = {
    "uuid": lambda rng: str(uuid.UUID(int=rng.getrandbits(128))),
    "code": lambda rng: f"SKU {rng.choice('ABC')}-{rng.randint(1, 99_999)}",
    "phone": lambda rng: f"({rng.randint(200, 999)}) 555 {rng.randint(1000, 9999)}",
    "url": lambda rng: f"https://example.com/{some(rng, WORDS, 3, 6, '/')}",
    "email": lambda rng: name(rng).lower().replace(" ", ".") + "@example.com",
    "name": name,
    "small name": lambda rng: name(rng).lower(),
    "three small names": lambda rng: f"{rng.choice(NAMES[:32])} {name(rng)}".lower(),
    "full name": lambda rng: f"{rng.choice(NAMES[32:])}, Mr. {some(rng, NAMES[:32], 1, 2)}",
    "chinese name": lambda rng: rng.choice("王李张刘陈") + some(rng, "伟芳娜敏静丽强磊", 1, 2, ""),
    "address": address,
    "small address": lambda rng: address(rng).lower(),
    "chinese address": lambda rng: (
        f"北京市{some(rng, CHINESE, 2, 2, '区')}路{rng.randint(1, 999)}号"
    ),
    "long labels": lambda rng: some(random.Random(rng.randrange(30)), WORDS, 4, 9),
}


@pytest.fixture(scope="module")
def table():
    rng = random.Random(0)
    makers = TEXTS | OTHERS
    table = pd.DataFrame({key: [make(rng) for _ in range(400)] for key, make in makers.items()})
    table.loc[:2, "sentences"] = [None, " ", "n/a"]
    return table


def texts_of(encoder):
    return [each.name for each in encoder.features if each.kind == "text"]


def test_free_text_is_told_from_identifiers_names_addresses_and_categories(table):
    encoder, encoded = Encoder.fit(table, "Model", text=())
    assert texts_of(encoder) == list(TEXTS)
    assert not any(each.levels for each in encoder.features[: len(TEXTS)])
    assert_array_equal(encoded.values[:4, 0], [np.nan, np.nan, np.nan, 0])
    assert [encoded.texts[0][row] for row in range(4)] == [None] * 3 + [table.sentences[3]]
    assert encoder.encode(table.iloc[5].to_dict()).texts[0][0] == table.sentences[5]


def test_many_labels_that_each_have_many_rows_are_categories():
    titles = [some(random.Random(row % 300), WORDS, 3, 6) for row in range(4500)]
    assert not texts_of(Encoder.fit(pd.DataFrame({"job": titles}), "Model", text=())[0])


def test_comments_among_a_stock_answer_are_text(table):
    comments = pd.DataFrame({"comment": [*table.sentences[:100], *["Nothing to add"] * 9900]})
    assert texts_of(Encoder.fit(comments, "Model", text=())[0])


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series, pa.array, "".join])
def test_bare_texts_are_refused_with_the_remedy(column):
    with pytest.raises(InputError, match=r"one column, such as texts, give \{'text': X\}"):
        Encoder.fit(column(["it came late", "a lovely box"]), "Model", text=())


def test_half_a_character_is_no_error(table):
    rows = [*table[["sentences"]].to_dict("records"), {"sentences": "a\ud800b"}]
    encoder, encoded = Encoder.fit(rows, "Model", text=())
    assert encoded.texts[0][len(table)] == encoder.encode(rows[-1]).texts[0][0] == "a?b"


def test_other_models_and_categorical_types_have_no_free_text(table):
    assert not texts_of(Encoder.fit(table, "Model")[0])
    assert not texts_of(Encoder.fit(table.astype("category"), "Model", text=())[0])


def test_a_file_has_the_same_free_text(table, tmp_path):
    table.to_csv(path := tmp_path / "table.csv", index=False)
    needs = Needs(takes_text=True, takes_free_text=True)
    reader = TableReader([str(path)], ReadOptions(), Roles(), needs)
    encoder, encoded = Encoder.fit(reader.whole().X, "Model", text=())
    assert texts_of(encoder) == list(TEXTS)
    expected = Encoder.fit(table[list(TEXTS)], "Model", text=())[1].values
    assert_array_equal(encoded.values[:, : len(TEXTS)], expected)


def test_a_column_is_declared_by_name_or_position(table):
    encoder, _ = Encoder.fit(table[["uuid", "name", "code"]], "Model", text=["Name", 2])
    assert texts_of(encoder) == ["name", "code"]
    with pytest.raises(InputError, match="text_features has 'nome', which X lacks"):
        Encoder.fit(table, "Model", text=["nome"])
    with pytest.raises(InputError, match="text_features has False"):  # A mask is not positions.
        Encoder.fit(table[["uuid", "name", "code"]], "Model", text=[False, False, True])


def test_the_command_line_names_its_text_and_saves_none_of_it(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sizes = np.arange(len(table)) % 7
    table[["repeated", "name", "uuid"]].assign(size=sizes, y=sizes > 3).to_csv("t.csv", index=False)
    fit = "fit classifier t.csv --target y -o m.npz --text name"
    result = CliRunner().invoke(app, fit.split())
    assert "(text: repeated, name)" in result.output
    assert "left out uuid (identifier)" in result.output
    model = lattinet.load("m.npz")
    assert model.categories_ == [None] * 3
    assert clone(model).text_features == ["name"]
    assert "Columns of text: repeated, name." in model.describe()
    assert CliRunner().invoke(app, ["predict", "m.npz", "t.csv", "--explain"]).exit_code == 0
    assert "not both" in CliRunner().invoke(app, [*fit.split(), "--category", "name"]).output


def test_sparse_input_is_pointed_to_text_columns():
    with pytest.raises(InputError, match=r"sparse.*the text itself"):
        lattinet.LatticeClassifier().fit(csr_array(np.eye(4)), [0, 1, 0, 1])
