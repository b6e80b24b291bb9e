"""Describes images and files without keeping their bytes as text."""

from __future__ import annotations

import base64
import io

from ingest.dialects.base import Content
from ingest.jsonio import Json, as_text, digest
from ingest.model import Kind, Media


def read_media(media_type: str, data: Json, detail: Json = None, kind: Kind = Kind.MEDIA) -> Content:
    """Describe base64, a data URL or a reference. A reference is never fetched."""
    text = as_text(data)
    if text.startswith("data:"):
        header, _, text = text.partition(",")
        media_type = header.removeprefix("data:").partition(";")[0] or media_type
    width, height = _measure_image(text) if media_type.startswith("image") else (None, None)
    return Content(kind, media=(Media(as_text(media_type), digest(text), width, height, as_text(detail) or None),))


def _measure_image(encoded: str) -> tuple[int, int] | tuple[None, None]:
    from PIL import Image

    try:
        with Image.open(
            io.BytesIO(base64.urlsafe_b64decode(encoded + "==")), formats=["PNG", "JPEG", "GIF", "WEBP"]
        ) as image:
            return image.size
    except (OSError, ValueError, Image.DecompressionBombError):
        return None, None
