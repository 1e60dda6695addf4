"""A workbook comes back with its changed cells replaced, and every other byte as it was."""

import datetime
import io
import re
import warnings
import zipfile
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pytest
import xlsxwriter
from PIL import Image

from lattinet.errors import InputError
from lattinet.io.batch import Change
from lattinet.io.data import find_data
from lattinet.io.needs import Needs
from lattinet.io.options import ReadOptions, Roles
from lattinet.io.tables.writer import open_writer

SHEET, BOOK, TYPES = "xl/worksheets/sheet1.xml", "xl/workbook.xml", "[Content_Types].xml"
RELATIONS = "xl/_rels/workbook.xml.rels"
DAY = datetime.datetime(2024, 1, 2)
pytestmark = pytest.mark.filterwarnings("ignore:The workbook's formulas")


def unpack(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def orders(more=lambda book, sheet: None, **options):
    """The parts of a report. Row 3 has a blank price, and row 4 lacks its item, count and day."""
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"in_memory": True, **options}) as book:
        sheet, bold = book.add_worksheet("Orders"), book.add_format({"bold": True})
        money, date = (book.add_format({"num_format": form}) for form in ("0.00", "d mmm yyyy"))
        sheet.write_row(0, 0, ["item", "count", "price", "total", "day"], bold)
        for row in range(1, 8):
            sheet.write(row, 2, None if row == 2 else 1.5, bold if row == 2 else money)
            sheet.write_formula(row, 3, f"=B{row + 1}*C{row + 1}", money, 1.5 * row)
            if row != 3:
                sheet.write_row(row, 0, ["nut", row])
                sheet.write_datetime(row, 4, DAY + datetime.timedelta(row), date)
        sheet.write_rich_string("A2", "n", bold, "ut")
        Image.new("L", (2, 2)).save(picture := io.BytesIO(), "PNG")
        sheet.insert_image("H2", "logo.png", {"image_data": picture})
        sheet.insert_textbox("H5", "Approved")
        sheet.write_comment("C3", "Ask the supplier")
        sheet.add_sparkline("H1", {"range": "B2:B8"})
        sheet.conditional_format("B2:B8", {"type": "data_bar", "data_bar_2010": True})
        book.define_name("Totals", "=Orders!$D$2:$D$8")
        book.add_worksheet("Summary").write_formula("A1", "=SUM(Totals)", None, 42)
        more(book, sheet)
    return unpack(buffer.getvalue())


def rewritten(parts, name, old, new):
    text, n_found = re.subn(old, new, parts[name])
    assert n_found
    return parts | {name: text}


@pytest.fixture
def change(tmp_path):
    """Give the parts and the first sheet after changes, which are by column and then by row."""

    def change(parts, suffix=".xlsx", **changes):
        with zipfile.ZipFile(source := tmp_path / "in.xlsx", "w") as archive:
            for name, data in parts.items():
                archive.writestr(name, data)
        needs = Needs(takes_text=True, takes_all=True, lenient=True)
        batch = find_data(str(source)).reader(ReadOptions(), Roles(), needs).whole(keep_cells=True)
        with open_writer(target := tmp_path / f"out{suffix}") as writer:
            by_row = {k: Change(np.array([*v]) - 2, [*v.values()]) for k, v in changes.items()}
            writer.write_changed(batch, by_row)
        found = unpack(target.read_bytes())
        for name in SHEET, BOOK, TYPES, RELATIONS:
            ElementTree.fromstring(found[name])
        with warnings.catch_warnings(action="ignore"):  # It cannot load sparklines.
            return found, openpyxl.load_workbook(target).active

    return change


def test_one_cell_is_all_that_changes(change):
    old = orders()
    new, sheet = change(old, price={3: 0.1 + 0.2})
    assert list(new) == list(old)
    blank, filled = rb'<c r="C3" s="1"/>', rb'<c r="C3" s="1"><v>0.30000000000000004</v></c>'
    assert new == rewritten(old, SHEET, blank, filled)
    assert sheet["D3"].value == "=B3*C3"


@pytest.mark.parametrize("settings", [b"", b'<calcPr calcId="1" iterate="1"></calcPr>'])
def test_formulas_are_worked_out_on_opening(change, settings):
    with pytest.warns(UserWarning, match="In LibreOffice, press"):
        new, _ = change(rewritten(orders(), BOOK, rb"<calcPr.*?>", settings), count={2: 5})
    kept = b' calcId="1" iterate="1"' if settings else b""
    assert new[BOOK].endswith(b'</definedNames><calcPr%s fullCalcOnLoad="1"/></workbook>' % kept)


FORMS = {
    "plain": lambda xml: xml,
    "prefixed": lambda xml: re.sub(rb"<(/?)(\w+[ />])", rb"<\1x:\2", xml).replace(
        b"xmlns=", b"xmlns:x=", 1
    ),
    "indented": lambda xml: re.sub(rb"<(c|row) ", rb"\n <!-- <c r='A1'> --> <\1\n", xml),
    "single quotes": lambda xml: xml.replace(b'"', b"'"),
    "no addresses": lambda xml: re.sub(rb'(?<=<row) r="\d+"| r="[A-E][^4]"', b"", xml),
    "utf-16": lambda xml: xml.decode().replace("UTF-8", "UTF-16").encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("date_1904", [False, True])
def test_absent_cells_are_filled_like_their_neighbours(change, form, date_1904):
    parts, item = orders(date_1904=date_1904), '=a <b> &\r"é"'
    parts[SHEET] = form(parts[SHEET])
    _, sheet = change(parts, item={4: item}, count={4: 9, 5: None}, day={4: "2024-03-05"})
    assert [cell.value for cell in sheet[4]] == [item, 9, 1.5, "=B4*C4", DAY.replace(2024, 3, 5)]
    assert (sheet["A4"].data_type, sheet["E4"].number_format) == ("s", "d mmm yyyy")
    assert (sheet["B5"].value, sheet["B6"].value) == (None, 5)


def test_a_value_gets_the_kind_that_its_column_has(change):
    def spoil(book, sheet):
        sheet.write("E5", "n/a")
        sheet.write_datetime("C6", DAY, book.add_format({"num_format": "d-mmm"}))

    _, sheet = change(orders(spoil), day={5: "2024-03-05"}, price={6: 2.1})
    assert (sheet["E5"].value, sheet["C6"].value) == (DAY.replace(2024, 3, 5), 2.1)


def test_a_date_that_python_cannot_hold_is_kept(change):
    parts = rewritten(orders(), SHEET, rb'(r="E8" s="\d"><v>)\d+', rb"\g<1>99999999")
    assert b"<v>99999999</v>" in change(parts, count={2: 5})[0][SHEET]


@pytest.mark.parametrize("row", [2, 5])
def test_a_shared_formula_outlives_a_replaced_cell(change, row):
    first = rb'<f t="shared" ref="D2:D8" si="0">IF(B2&lt;9,B2*$C$2)</f>'
    parts = rewritten(orders(), SHEET, rb"<f>B2\*C2</f>", first)
    parts = rewritten(parts, SHEET, rb"<f>B\d\*C\d</f>", rb'<f t="shared" si="0"/>')
    parts = rewritten(parts, TYPES, b"</T", b'<Override PartName="/xl/calcChain.xml"/></T')
    parts = rewritten(parts, TYPES, b'Chain.xml"', b'Chain.xml" ContentType="a"')
    link = b'<Relationship Id="c" Type="calcChain" Target="calcChain.xml"/></R'
    parts = rewritten(parts, RELATIONS, b"</R", link) | {"xl/calcChain.xml": b"<calcChain/>"}
    with pytest.warns(UserWarning, match=f"formulas in D{row}|recalculated") as caught:
        new, sheet = change(parts, total={row: 7.5})
    assert len(caught) == 2
    wanted = [7.5 if at == row else f"=IF(B{at}<9,B{at}*$C$2)" for at in range(2, 9)]
    assert [cell.value for cell in sheet["D"][1:]] == wanted
    assert b"calcChain" not in new[TYPES] + new[RELATIONS] + "".join(new).encode()


def test_part_of_an_array_formula_is_not_changed(change, tmp_path):
    parts = orders(lambda book, sheet: sheet.write_array_formula("D2:D8", "{=B2:B8*C2:C8}"))
    with pytest.raises(InputError, match="D5 is part of the array formula in D2:D8"):
        change(parts, total={5: 1})
    assert not (tmp_path / "out.xlsx").exists()


def test_merged_cells_are_split_only_if_they_come_to_differ(change):
    def merge(book, sheet):
        sheet.merge_range("A5:A6", "bolt")
        sheet.merge_range("A7:A8", "pin")

    _, sheet = change(orders(merge), item={5: "Bolt", 6: "Bolt", 7: "peg"})
    assert [cell.value for cell in sheet["A"][4:]] == ["Bolt", None, "peg", "pin"]
    assert str(sheet.merged_cells) == "A5:A6"


def test_macros_need_a_name_that_allows_them(change):
    old = orders(lambda book, sheet: book.add_vba_project(io.BytesIO(b"code"), is_stream=True))
    new, _ = change(old, ".xlsm", count={2: 5})
    assert new | {SHEET: b""} == old | {SHEET: b""}
    with pytest.warns(UserWarning, match="Write .xlsm to keep them"):
        new, _ = change(old)
    assert b"vbaProject" not in new[RELATIONS] + "".join(new).encode()
    assert b"macroEnabled" not in new[TYPES]
