import csv
import io

import numpy as np
import pytest

from kernelweave.reporting.spreadsheet import write_csv


def round_trip(*cells):
    stream = io.StringIO()
    write_csv([cells], stream)
    [line] = csv.reader(io.StringIO(stream.getvalue(), newline=""))
    return line


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "  =1", "\uff1d1"])
def test_a_formula_becomes_text(text):
    assert round_trip(text) == ["'" + text]


@pytest.mark.parametrize("separator", ";\t\r\n")
def test_a_formula_cannot_follow_another_separator(separator):
    assert round_trip(f"a{separator}=1") == [f"a{separator}'=1"]


def test_plain_text_and_numbers_are_left_alone():
    texts = ["a-b", "lp(p=2)", "bow+phocol", 'a, "b"', "two\rlines", "é猫", "-1", "+1"]
    assert round_trip(*texts) == texts
    assert round_trip(-0.5, -3, -1e-9, np.float32(-0.25)) == ["-0.5", "-3", "-1e-09", "-0.25"]
    assert round_trip(None, np.nan, np.float32("nan"), -np.inf) == ["", "", "", "-inf"]


def test_a_file_is_utf8_even_if_a_name_is_not(tmp_path):
    write_csv([["image"], ["é\udcff.jpg"]], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == "image\né\\udcff.jpg\n".encode()
