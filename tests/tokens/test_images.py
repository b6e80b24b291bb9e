import base64
import io

import pytest
from PIL import Image

from bloatscope.tokens.images import count_media
from ingest.dialects.media import read_media
from ingest.model import Media


def encoded(width, height, kind="PNG"):
    file = io.BytesIO()
    Image.new("RGB", (width, height)).save(file, kind)
    return base64.b64encode(file.getvalue()).decode()


@pytest.mark.parametrize(
    ("model", "width", "height", "detail", "tokens"),
    [
        ("gpt-4o", 1024, 1024, "high", 765),
        ("gpt-4o", 2048, 4096, "high", 1105),
        ("gpt-4o", 4096, 8192, "low", 85),
        ("gpt-4o-mini", 1, 1, None, 8500),
        ("gpt-4.1-mini", 1800, 2400, None, 2353),
        ("gpt-4.1-mini", 1, 100_000, None, 104),
        ("claude-sonnet-4-5", 166, 282, None, 66),
        ("claude-sonnet-4-5", 4000, 4000, None, 39 * 39),
        ("claude-sonnet-4-5", 1000, 1000, "low", 1296),
        ("claude-sonnet-4-5", 1920, 1080, None, 1560),
        ("claude-opus-4-7", 1920, 1080, None, 2691),
        ("claude-opus-4-7", 3840, 2160, None, 4784),
        ("gpt-5.1", 1024, 1024, None, 630),
        ("gpt-5.4", 1024, 1024, None, 1229),
        ("gpt-5.4", 3200, 3200, None, 3000),
        ("gpt-5.4", 3200, 3200, "original", 12_000),
        ("gpt-5.5", 3200, 3200, "auto", 12_000),
        ("gemini-2.5-flash", 960, 540, None, 6 * 258),
        ("gemini-2.5-flash", 100, 100, None, 258),
        ("gemini-2.5-flash", 1600, 900, None, 6 * 258),
        ("gemini-3-pro-preview", 100, 100, None, 1090),
        ("home-made", None, None, None, 765),
    ],
)
def test_an_image_costs_what_its_provider_says(model, width, height, detail, tokens):
    assert count_media(Media("image/png", "", width, height, detail), model) == tokens


def test_a_file_is_left_to_the_unrecorded_share():
    assert count_media(Media("application/pdf", ""), "gpt-4o") == 0


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_the_size_is_read_and_the_bytes_are_no_text(kind):
    content = read_media("image", f"data:image/{kind.lower()};base64,{encoded(30, 20, kind)}")
    assert (content.text, content.media[0].width, content.media[0].height) == ("", 30, 20)


@pytest.mark.parametrize("data", ["https://example.com/a.png", "data:image/png;base64,AAAA", "é", None, {"id": 1}])
def test_a_link_or_a_broken_image_has_no_size(data):
    assert read_media("image", data).media[0].width is None
