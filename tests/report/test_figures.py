import io
import warnings

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

from rltm_jax.report.drawing import Chart, Mark
from rltm_jax.report.figures import as_figure

CHART = Chart("题", [Mark("text", (0,), (0,), text="말")], (0, 1), (0, 1), 99, (), [(0, "क")])


def test_a_figure_uses_an_installed_font_or_names_one(tmp_path, monkeypatch, caplog):
    own = [x for x in font_manager.fontManager.ttflist if "mpl-data" in x.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: map(str, tmp_path.iterdir()))
    as_figure([CHART])
    assert "install fonts-noto-cjk fonts-noto-core" in caplog.text

    font, names = FontBuilder(1000), [".notdef", "blank"]
    font.setupGlyphOrder(names)
    font.setupCharacterMap(dict.fromkeys(map(ord, "题말क"), "blank"))
    font.setupGlyf(dict.fromkeys(names, TTGlyphPen(None).glyph()))
    font.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Three Scripts", "styleName": "Regular"})
    font.setupOS2(), font.setupPost(), font.save(tmp_path / "new.ttf")
    caplog.clear()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph .* missing")
        as_figure([CHART]).savefig(io.BytesIO())
    assert not caplog.text
