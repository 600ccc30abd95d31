"""Bytes in a cell: what they are, and a picture of them. This runs in the helper process."""

import io
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import corpusdock as cd

if TYPE_CHECKING:
    import pyarrow as pa

Kind = Literal["image", "audio", "video", "pickle", "bytes"]

MOST_PIXELS = 40_000_000
MOST_IMAGE_BYTES = 100_000_000

# Only these are ever decoded, or given to another program under their extension.
_SAFE: dict[str, Kind] = {
    **dict.fromkeys(("png", "jpg", "gif", "webp", "bmp", "tif", "avif"), "image"),
    **dict.fromkeys(("wav", "mp3", "flac", "ogg", "m4a", "aac", "aiff"), "audio"),
    **dict.fromkeys(("mp4", "m4v", "mov", "mkv", "webm", "avi", "mpg"), "video"),
}
_DECODERS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
_PICKLE = re.compile(rb"\x80[\x02-\x05].*\.\Z", re.S)


@dataclass(frozen=True)
class Content:
    kind: Kind
    extension: str
    size_bytes: int

    def __str__(self) -> str:
        names = {"pickle": "Python pickle", "bytes": "Binary"}
        return f"{names.get(self.kind, f'{self.extension.upper()} {self.kind}')}, {cd.format_size(self.size_bytes)}"


@dataclass(frozen=True)
class Picture:
    width: int
    height: int
    pixels: bytes
    """As RGBA."""
    whole_size: tuple[int, int]


def bytes_in(value: "pa.Scalar") -> memoryview | None:
    """Return the bytes of a binary value, or of a file as `datasets` stores one, without copying them."""
    import pyarrow as pa

    if not value.is_valid:
        return None
    if isinstance(value, pa.ExtensionScalar | pa.DictionaryScalar) and not isinstance(value.type, pa.UuidType):
        return bytes_in(value.value)
    if isinstance(value, pa.StructScalar) and sorted(value.type.names) == ["bytes", "path"]:
        return bytes_in(value["bytes"])
    if isinstance(value, pa.BinaryScalar) and not isinstance(value, pa.StringScalar):
        return memoryview(value.as_buffer()).cast("B") if value.as_buffer().size else memoryview(b"")
    return None


def content_of(data: memoryview) -> Content:
    """Say what some bytes are from how they start. A name that came with them is never trusted."""
    import filetype

    head = bytes(data[:512])
    if _PICKLE.match(head[:2] + data[-1:]):
        return Content("pickle", "bin", len(data))
    extension = (head and filetype.guess_extension(head)) or ""
    return Content(_SAFE.get(extension, "bytes"), extension if extension in _SAFE else "bin", len(data))


def picture_of(data: memoryview, width: int, height: int) -> Picture:
    """Decode an image, made smaller if need be to fit a size."""
    from PIL import Image, ImageOps

    if content_of(data).kind != "image" or len(data) > MOST_IMAGE_BYTES:
        raise cd.Unsupported(f"Only images of up to {cd.format_size(MOST_IMAGE_BYTES)} are drawn.")
    Image.MAX_IMAGE_PIXELS = None  # The limit here is the stricter.
    try:
        with Image.open(io.BytesIO(data), formats=_DECODERS) as image:
            whole = image.size
            # A JPEG is decoded at a fraction of its size, so it may be far larger than the others.
            image.draft(None, (width, height))
            if image.width * image.height > MOST_PIXELS:
                raise cd.Unsupported("This image has {:,} × {:,} pixels, which is too many to draw.".format(*whole))
            small = image.point(lambda level: level / 256).convert("L") if image.mode == "I;16" else image
            small.thumbnail((width, height))
            small = ImageOps.exif_transpose(small).convert("RGBA")
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise cd.Damaged("This image is damaged, so it cannot be drawn.") from error
    return Picture(small.width, small.height, small.tobytes(), whole)
