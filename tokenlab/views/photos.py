"""Photos in a view, and the squares that a processor cuts them into."""

import io
from typing import TYPE_CHECKING

import numpy as np

from tokenlab.errors import TokenlabError
from tokenlab.files import user_path
from tokenlab.views.kit import Html, picture

if TYPE_CHECKING:
    from PIL.Image import Image

SAMPLES = ("china.jpg", "flower.jpg")  # they come with scikit-learn
TALLEST = 2000  # pixels on the page


def open_photo(name: str) -> "Image":
    """An image file, upright and in RGB. Failing that, scikit-learn's sample of that name."""
    from PIL import Image, ImageOps
    from sklearn.datasets import load_sample_image

    try:
        path = user_path(name.strip().strip('"'))  # Windows copies a path in quotes
        if path.is_file():
            with Image.open(path) as image:
                return _in_rgb(ImageOps.exif_transpose(image))
    except Image.DecompressionBombError:
        raise TokenlabError(f"{name[:200]!r} has too many pixels. Try a smaller copy.") from None
    except (OSError, ValueError, RuntimeError, SyntaxError):
        raise TokenlabError(
            f"{name[:200]!r} cannot be read as an image. Try a complete JPEG or PNG file."
        ) from None
    if str(path) not in SAMPLES:
        raise TokenlabError(
            f"There is no file {name[:200]!r}. Give an image's path, or {' or '.join(SAMPLES)}."
        )
    return Image.fromarray(load_sample_image(str(path)))


def _in_rgb(image: "Image") -> "Image":
    """What is transparent becomes white, as in Gemma 4's processor."""
    from PIL import Image

    if image.mode.startswith("I"):  # 16-bit grey: `convert` would make all above 255 white
        levels = np.asarray(image)
        grey = (levels.clip(0, 65535) >> 8).astype(np.uint8)
        grey[levels == image.info.get("transparency", -1)] = 255
        image = Image.fromarray(grey)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def photo(
    pixels: "Image | np.ndarray",
    width: int = 240,
    grid: tuple[int, int] = (1, 1),
    description: str = "A photo",
) -> Html:
    """An image or an array of bytes, `width` wide, ruled into `grid` cells down and across."""
    from PIL import Image, ImageDraw

    image = _in_rgb(Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels)
    scale = min(width / image.width, TALLEST / image.height)
    width, height = (max(1, round(side * scale)) for side in image.size)
    method = Image.Resampling.NEAREST if scale > 1 else Image.Resampling.LANCZOS  # show the pixels
    image = image.resize((width, height), method)
    pen, (down, across) = ImageDraw.Draw(image), grid
    for y in (line * height // down for line in range(1, down)):
        pen.line([(0, y), (width, y)], fill="black")
    for x in (line * width // across for line in range(1, across)):
        pen.line([(x, 0), (x, height)], fill="black")
    file = io.BytesIO()
    image.quantize(96).save(file, format="png")  # a palette keeps the notebook small
    return picture(file.getvalue(), "png", description, (width, height))
