"""Changing colours, sharpness and blur."""

from collections.abc import Callable, Sequence
from typing import Any

import surefoot as sf
from surefoot import Tensor, _checks, errors
from surefoot.nn import functional as F
from surefoot.vision import _images
from surefoot.vision._images import Image, dimensions, is_pillow, pillow, white
from surefoot.vision.transforms import _conversion, _geometry

_GREY_OR_RGB = (1, 3)


def _require_mode(call: str, img: Image, *others: str) -> None:
    _checks.choice(call, "the mode of img", img.mode, ("L", "RGB", *others))


def _luma(img: Tensor) -> Tensor:
    if img.shape[-3] == 1:
        return img
    red, green, blue = img.split(1, -3)
    return (0.2989 * red + 0.587 * green + 0.114 * blue).to(img.dtype)


def rgb_to_grayscale(img: Image, num_output_channels: int = 1) -> Image:
    """The brightness, in one channel or in three equal ones."""
    dimensions("rgb_to_grayscale", img, _GREY_OR_RGB)
    count = _checks.choice("rgb_to_grayscale", "num_output_channels", num_output_channels, (1, 3))
    if is_pillow(img):
        return img.convert("L").convert("L" if count == 1 else "RGB")
    return sf.cat([_luma(img)] * int(count), -3)


to_grayscale = rgb_to_grayscale


def _enhance(call: str, img: Image, factor: Any, enhancer: str, dull: Callable[..., Any]) -> Image:
    """Mix the image with its `dull` form, which a factor of 0 gives alone."""
    dimensions(call, img, _GREY_OR_RGB)
    factor = _checks.number(call, f"{call.removeprefix('adjust_')}_factor", factor)
    if is_pillow(img):
        _require_mode(call, img, "LA", "RGBA", "RGBX", "CMYK", "YCbCr", "HSV")
        return getattr(pillow("ImageEnhance"), enhancer)(img).enhance(factor)
    with _checks.speaking_as(call):
        return (factor * img + (1 - factor) * dull(img)).clamp(0, white(img.dtype)).to(img.dtype)


def adjust_brightness(img: Image, brightness_factor: float) -> Image:
    """Scale the brightness: 0 gives black, and 1 no change."""
    return _enhance("adjust_brightness", img, brightness_factor, "Brightness", lambda _: 0)


def adjust_contrast(img: Image, contrast_factor: float) -> Image:
    """Scale the contrast: 0 gives plain grey, and 1 no change."""

    def mean(img: Tensor) -> Tensor:
        return _images.floating(_luma(img)).mean((-3, -2, -1), keepdim=True)

    return _enhance("adjust_contrast", img, contrast_factor, "Contrast", mean)


def adjust_saturation(img: Image, saturation_factor: float) -> Image:
    """Scale the saturation: 0 gives shades of grey, and 1 no change."""
    return _enhance("adjust_saturation", img, saturation_factor, "Color", _luma)


def _filter(img: Tensor, kernel: Tensor) -> Tensor:
    """Correlate each channel with `kernel`, with no padding."""
    planes = _images.floating(img).reshape(-1, 1, *img.shape[-2:])
    result = F.conv2d(planes, kernel.to(planes)[None, None])
    return _images.restored(result.reshape(*img.shape[:-2], *result.shape[-2:]), img.dtype)


def adjust_sharpness(img: Image, sharpness_factor: float) -> Image:
    """Scale the sharpness: 0 blurs, and 1 gives no change."""

    def smoothed(img: Tensor) -> Tensor:
        result = img.clone()
        if min(img.shape[-2:]) > 2:
            kernel = sf.tensor([[1, 1, 1], [1, 5, 1], [1, 1, 1]], dtype=sf.float64) / 13
            result[..., 1:-1, 1:-1] = _filter(img, kernel)
        return result

    return _enhance("adjust_sharpness", img, sharpness_factor, "Sharpness", smoothed)


def _turn_hue(img: Tensor, turn: float) -> Tensor:
    red, green, blue = img.split(1, -3)
    value = img.amax(-3, keepdim=True)
    chroma = value - img.amin(-3, keepdim=True)
    unit = sf.where(chroma == 0, 1.0, chroma)
    otherwise = sf.where(value == green, (blue - red) / unit + 2, (red - green) / unit + 4)
    sixths = sf.where(value == red, (green - blue) / unit, otherwise) + 6 * turn
    phase = (sixths + img.new_tensor([5, 3, 1]).view(3, 1, 1)) % 6
    return value - chroma * sf.minimum(phase, 4 - phase).clamp(0, 1)


def adjust_hue(img: Image, hue_factor: float) -> Image:
    """Turn the hue by a fraction of the colour circle, in [-0.5, 0.5]."""
    channels = dimensions("adjust_hue", img, _GREY_OR_RGB)[0]
    turn = _checks.number("adjust_hue", "hue_factor", hue_factor, -0.5, 0.5)
    if not is_pillow(img):
        if channels == 1:
            return img
        convert = _conversion.convert_image_dtype
        unit = img if img.is_floating_point() else convert(img)
        return convert(_turn_hue(unit, turn), img.dtype)
    if pillow().getmodebase(img.mode) == "L":
        return img
    hue, *rest = img.convert("RGB").convert("HSV").split()
    hue = hue.point([(level + int(turn * 255)) % 256 for level in range(256)])
    result = pillow().merge("HSV", [hue, *rest]).convert("RGB").convert(img.mode)
    if img.mode == "RGBA":
        result.putalpha(img.getchannel("A"))
    return result


def adjust_gamma(img: Image, gamma: float, gain: float = 1) -> Image:
    """`gain * x ** gamma`, for brightness `x` in [0, 1]."""
    dimensions("adjust_gamma", img, _GREY_OR_RGB)
    gamma = _checks.number("adjust_gamma", "gamma", gamma)
    gain = _checks.number("adjust_gamma", "gain", gain)
    if is_pillow(img):
        table = [min(int(255.999 * gain * (level / 255) ** gamma), 255) for level in range(256)]
        return img.convert("RGB").point(table * 3).convert(img.mode)
    convert = _conversion.convert_image_dtype
    unit = img if img.is_floating_point() else convert(img)
    return convert((gain * unit**gamma).clamp(0, 1), img.dtype)


def _with_pillow(call: str, img: Image, *arguments: Any) -> Image:
    _require_mode(call, img, *{"invert": ["1"], "equalize": ["P"]}.get(call, []))
    return getattr(pillow("ImageOps"), call)(img, *arguments)


def _as_bytes(function: Callable[[Tensor], Tensor], img: Tensor) -> Tensor:
    convert = _conversion.convert_image_dtype
    return convert(function(convert(img, sf.uint8)), img.dtype)


def invert(img: Image) -> Image:
    """The negative."""
    dimensions("invert", img, _GREY_OR_RGB)
    return _with_pillow("invert", img) if is_pillow(img) else white(img.dtype) - img


def posterize(img: Image, bits: int) -> Image:
    """Keep the highest `bits` of the 8 in each channel."""
    dimensions("posterize", img, _GREY_OR_RGB)
    bits = _checks.choice("posterize", "bits", _checks.integer("posterize", "bits", bits), range(9))
    if is_pillow(img):
        return _with_pillow("posterize", img, bits)
    return _as_bytes(lambda octets: octets & (256 - 2 ** (8 - bits)), img)


def solarize(img: Image, threshold: float) -> Image:
    """Invert the values from `threshold` up."""
    dimensions("solarize", img, _GREY_OR_RGB)
    if is_pillow(img):
        return _with_pillow("solarize", img, _checks.number("solarize", "threshold", threshold))
    threshold = _checks.number("solarize", "threshold", threshold, 0, white(img.dtype))
    return sf.where(img >= threshold, invert(img), img)


def autocontrast(img: Image) -> Image:
    """Stretch each channel from black to white."""
    dimensions("autocontrast", img, _GREY_OR_RGB)
    if is_pillow(img):
        return _with_pillow("autocontrast", img)
    values, top = _images.floating(img), white(img.dtype)
    low = values.amin((-2, -1), keepdim=True)
    span = values.amax((-2, -1), keepdim=True) - low
    stretched = (values - low) * (top / sf.where(span == 0, 1.0, span))
    return sf.where(span == 0, values, stretched).clamp(0, top).to(img.dtype)


def _equalize_plane(plane: Tensor) -> Tensor:
    counts = plane.long().bincount(minlength=256)
    step = (len(plane) - int(counts[int(plane.max())])) // 255
    if step == 0:
        return plane
    table = (counts.cumsum(0) - counts + step // 2) // step
    return table.clamp(max=255).to(sf.uint8)[plane.long()]


def equalize(img: Image) -> Image:
    """Flatten the histogram of each channel."""
    _, height, width = dimensions("equalize", img, _GREY_OR_RGB)
    if is_pillow(img):
        return _with_pillow("equalize", img)

    def each_plane(octets: Tensor) -> Tensor:
        planes = octets.reshape(-1, height * width)
        return sf.stack([_equalize_plane(plane) for plane in planes]).view(img.shape)

    return _as_bytes(each_plane, img) if img.numel() else img


def kernel_sides(call: str, kernel_size: Any) -> tuple[int, int]:
    sides = _geometry.pair(call, "kernel_size", kernel_size)
    if not all(side % 2 for side in sides):
        raise errors.ValueError(f"{call}: kernel_size must be odd, got {kernel_size}")
    return sides


def gaussian_blur(
    img: Image, kernel_size: int | Sequence[int], sigma: float | Sequence[float] | None = None
) -> Image:
    """Blur with a Gaussian. `kernel_size` and `sigma` are each one number or an (x, y)."""
    dimensions("gaussian_blur", img)
    sides = kernel_sides("gaussian_blur", kernel_size)
    default = [0.15 * side + 0.35 for side in sides]
    sigmas = _images.numbers("gaussian_blur", "sigma", default if sigma is None else sigma, 1, 2)
    if min(sigmas) <= 0:
        raise errors.ValueError(f"gaussian_blur: sigma must be above 0, got {sigma}")
    with _checks.speaking_as("gaussian_blur"):
        tensor = _conversion.pil_to_tensor(img) if is_pillow(img) else img
        across, down = (
            (-0.5 * ((sf.arange(side, dtype=sf.float64) - side // 2) / spread) ** 2).softmax(0)
            for side, spread in zip(sides, (sigmas * 2)[:2], strict=True)
        )
        padded = _geometry.pad(tensor, [side // 2 for side in sides], padding_mode="reflect")
        result = _filter(_filter(_images.floating(padded), across[None]), down[:, None])
        result = _images.restored(result, tensor.dtype)
        return _conversion.to_pil_image(result, img.mode) if is_pillow(img) else result
