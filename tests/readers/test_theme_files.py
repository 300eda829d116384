"""Files of known themes."""

import pytest

from rltm_jax import InputError
from rltm_jax.readers.theme_files import read_themes


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Billing: charges, at 10:30\nCafé: food", "utf-8"),
        ("# ours\r\n\r\nBilling :  charges, at 10:30 \r\nCafé：food\r\n", "utf-16"),
        ("```\n- **Billing**: charges, at 10:30\n2. Café: food\n```\n", "utf-8-sig"),
        ('"Billing: charges, at 10:30"\nCafé: food\n', "utf-8"),
        ('Name\tDescription\nBilling\t"charges, at 10:30"\nCafé\tfood\n', "utf-8"),
    ],
)
def test_a_file_as_people_write_it(text, encoding, tmp_path):
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert read_themes(tmp_path / "a.txt") == {"Billing": "charges, at 10:30", "Café": "food"}


def test_names_alone_will_do(tmp_path):
    (tmp_path / "a.txt").write_text("Name\n- Billing\nCafé: food\n")
    assert read_themes(tmp_path / "a.txt") == {"Billing": "", "Café": "food"}
    assert read_themes(["Billing"]) == {"Billing": ""}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n", "no theme"),
        ("A: b\n" + "many words " * 10, "line 2: a theme's name has 1 to 100"),
        ("A: b\n\na: c", "line 3: the theme 'a' comes twice"),
        (": b", "line 1: a theme's name"),
    ],
)
def test_a_wrong_file_names_its_line(text, cause, tmp_path):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_themes(tmp_path / "a.txt")
