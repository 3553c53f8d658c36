"""Files that are not in UTF-8."""

import re
from pathlib import Path

import pytest

import mlflowlang as mlw

TOWNS = {
    "cp1250": ["Łódź", "Kraków", "Gdańsk", "Białystok", "Częstochowa", "Świnoujście"],
    "cp1251": ["Москва", "Казань", "Новосибирск", "Екатеринбург", "Самара", "Воронеж"],
    "cp1252": ["Zürich", "Genève", "Málaga", "Besançon", "Düsseldorf", "São Paulo"],
    "cp1253": ["Αθήνα", "Θεσσαλονίκη", "Πάτρα", "Ηράκλειο", "Λάρισα", "Βόλος"],
    "cp1254": ["İstanbul", "Şanlıurfa", "Muğla", "Eskişehir", "Diyarbakır", "Elazığ"],
    "cp932": ["東京都", "大阪府", "さいたま市", "北海道", "名古屋市", "つくば市"],
    "gbk": ["北京市", "上海市", "广州市", "深圳市", "乌鲁木齐市", "哈尔滨市"],
    "utf-16": ["Θεσσαλονίκη 🏛", "Łódź"],
    "utf-16-be": ["Θεσσαλονίκη 🏛", "Łódź"],
}


def towns(names):
    return "town,n\n" + "".join(f"{name},{n}\n" for n, name in enumerate(names))


@pytest.mark.parametrize("english", [0, 5_000])
@pytest.mark.parametrize("encoding", TOWNS)
def test_foreign_names_are_read_however_much_english_comes_first(encoding, english, read):
    names = ["Newcastle upon Tyne"] * english + TOWNS[encoding] * 4
    assert read(towns(names).encode(encoding))["town"] == names


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        *[(word, "cp1253") for word in ("πόλη", "όχι")],
        *[(word, "cp1252") for word in ("Þórður", "à", "°C", "Peña", "£5", "it’s", "Tromsø")],
    ],
)
def test_one_word_is_read_right_or_shown_both_ways(word, encoding, read, refusal):
    content = towns(["Rome"] * 3000 + [word] + ["Rome"] * 3000).encode(encoding)
    try:
        found = read(content)
    except mlw.WorkflowError:
        (offered,) = re.findall(rf'"{word}" in (\w+)', refusal(content))
        assert f'encoding = "{offered}"' in refusal(content)
        found = read(content, f'encoding = "{offered}"')
    assert set(found["town"]) == {"Rome", word}


def test_the_summary_shows_a_word(cli, saved):
    Path("f.mlw").write_text(saved(towns(TOWNS["cp1251"]).encode("cp1251")))
    assert 'read as cp1251, as in "Москва"' in cli("run", "f.mlw").output


def test_a_file_from_an_old_mac_is_asked_about(read, refusal):
    content = towns(TOWNS["cp1252"]).replace("\n", "\r").encode("mac_roman")
    assert '"Zürich" in mac_roman' in refusal(content)
    assert read(content, 'encoding = "mac_roman"')["town"] == TOWNS["cp1252"]


def test_a_zero_byte_does_not_make_utf16(read):
    assert read(towns(["Rome\0", *["Oslo"] * 20]))["town"][:2] == ["Rome\0", "Oslo"]


def test_a_named_encoding_with_a_mark(read):
    assert read("town\nZürich\n".encode("utf-8-sig"), 'encoding = "utf-8-sig"') == {
        "town": ["Zürich"]
    }


@pytest.mark.parametrize("rows", [1, 500_000])
def test_a_bad_byte_is_located(rows, refusal):
    content = towns(["Zürich"] * rows).encode() + "Genève,2\n".encode("cp1252")
    assert f'row {rows + 2}, after "Gen": the next byte is not text in utf-8' in refusal(content)
