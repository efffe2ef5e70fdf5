"""`surefoot.vision`: transforms and image utilities."""

import io
import pickle

import numpy as np
import pytest
from PIL import Image

import surefoot as sf
from harness import read
from surefoot.vision import transforms as T
from surefoot.vision import tv_tensors, utils
from surefoot.vision.transforms import InterpolationMode as M
from surefoot.vision.transforms import functional as F
from surefoot.vision.transforms import v2

PIXELS = np.random.RandomState(0).randint(10, 240, (21, 30, 3), dtype=np.uint8)
PICTURE = Image.fromarray(PIXELS)
BYTES = sf.tensor(PIXELS).permute(2, 0, 1)

# The size of torchvision's result, and its fingerprint for a Pillow image and for a tensor.
CALLS = [
    ("resize", (10,), (10, 14), 147.24, 147.22),
    ("resize", ([33, 17], M.BICUBIC), (33, 17), 156.09, 156.24),
    ("resize", ([9, 47], M.NEAREST), (9, 47), 257.02, 113.88),
    ("resize", (15, M.BILINEAR, 17), (12, 17), 206.57, 206.0),
    ("pad", ([1, -2, 3, 4],), (23, 34), 80.56, 80.56),
    ("pad", ([3, 1], 0, "reflect"), (23, 36), 185.7, 185.7),
    ("pad", (3, 0, "symmetric"), (27, 36), 183.56, 183.56),
    ("pad", (2, 1), (25, 34), 115.34, 115.34),
    ("crop", (-2, 25, 9, 9), (9, 9), 188.25, 188.25),
    ("center_crop", ([7, 33],), (7, 33), 98.09, 98.09),
    ("hflip", (), (21, 30), 141.83, 141.83),
    ("vflip", (), (21, 30), 274.56, 274.56),
    ("rotate", (-50, M.BILINEAR, True, None, [1]), (37, 36), 133.99, 125.5),
    ("affine", (12, [2, -3], 1.2, [10, -7], M.BILINEAR), (21, 30), 98.33, 105.39),
    (
        "perspective",
        ([[0, 0], [29, 0], [29, 20], [0, 20]], [[2, 3], [25, 1], [27, 18], [4, 19]]),
        (21, 30),
        183.97,
        188.72,
    ),
    ("adjust_brightness", (1.3,), (21, 30), 206.89, 206.89),
    ("adjust_contrast", (0.6,), (21, 30), 182.17, 181.11),
    ("adjust_saturation", (1.4,), (21, 30), 155.03, 155.13),
    ("adjust_hue", (-0.4,), (21, 30), 210.2, 207.72),
    ("adjust_gamma", (0.7,), (21, 30), 196.31, 196.31),
    ("adjust_sharpness", (1.8,), (21, 30), 179.23, 178.83),
    ("rgb_to_grayscale", (3,), (21, 30), 192.05, 191.97),
    ("gaussian_blur", ([3, 5],), (21, 30), 184.72, 184.72),
    ("invert", (), (21, 30), 292.3, 292.3),
    ("posterize", (3,), (21, 30), 133.92, 133.92),
    ("solarize", (100,), (21, 30), 83.15, 83.15),
    ("autocontrast", (), (21, 30), 154.64, 154.64),
    ("equalize", (), (21, 30), 193.58, 193.58),
]


def pixels(img):
    return read(img if isinstance(img, sf.Tensor) else F.pil_to_tensor(img))


def fingerprint(img):
    """It moves by about the root mean square of a change in the pixels."""
    array = pixels(img)
    return (array * np.random.RandomState(1).standard_normal(array.shape)).sum() / array.size**0.5


@pytest.mark.parametrize(("name", "arguments", "size", "of_picture", "of_tensor"), CALLS)
def test_functions_match_torchvision(name, arguments, size, of_picture, of_tensor):
    function = getattr(F, name)
    result = function(BYTES, *arguments)
    assert (result.shape, result.dtype) == ((3, *size), sf.uint8)
    assert fingerprint(result) == pytest.approx(of_tensor, abs=0.2)
    assert fingerprint(function(PICTURE, *arguments)) == pytest.approx(of_picture, abs=0.2)
    assert sf.equal(function(sf.stack([BYTES.flip(0), BYTES]), *arguments)[1], result)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "CMYK"])
def test_conversions_lose_nothing(mode):
    picture = PICTURE.convert(mode)
    tensor = T.ToTensor()(picture)
    np.testing.assert_array_equal(read(tensor), pixels(picture) / np.float32(255))
    assert T.ToPILImage(mode)(tensor).tobytes() == picture.tobytes()
    assert sf.equal(F.convert_image_dtype(tensor, sf.uint8), T.PILToTensor()(picture))


def test_unusual_pixels():
    assert F.to_tensor(Image.fromarray(np.array([[60000]], np.uint16))).item() == 60000
    assert F.to_tensor(Image.new("1", (1, 1), 1)).item() == 1
    assert list(F.to_pil_image(sf.tensor([[-1, 0.5, 2]])).tobytes()) == [0, 127, 255]
    palette = PICTURE.convert("P")
    for mode in "constant", "edge":
        inside = F.center_crop(F.pad(palette, 2, padding_mode=mode), (21, 30))
        assert inside.convert("RGB") == palette.convert("RGB")
    assert sf.equal(F.rotate(BYTES, 90, expand=True), F.pil_to_tensor(PICTURE.rotate(90, expand=1)))


RANDOM = {
    "ColorJitter": (0.4, 0.4, 0.4, 0.1),
    "GaussianBlur": (3,),
    "RandAugment": (),
    "RandomAdjustSharpness": (2,),
    "RandomAffine": (10, (0.1, 0.1), (0.9, 1.1), 5),
    "RandomAutocontrast": (),
    "RandomCrop": (28, 1, True),
    "RandomEqualize": (),
    "RandomGrayscale": (0.5,),
    "RandomHorizontalFlip": (),
    "RandomInvert": (),
    "RandomPerspective": (),
    "RandomPosterize": (2,),
    "RandomResizedCrop": (8,),
    "RandomRotation": (30,),
    "RandomSolarize": (100,),
    "RandomVerticalFlip": (),
    "TrivialAugmentWide": (),
}


@pytest.mark.parametrize(("name", "arguments"), RANDOM.items())
def test_random_transforms_vary_follow_the_seed_and_treat_a_sample_alike(name, arguments):
    first, second = (pickle.loads(pickle.dumps(getattr(x, name)(*arguments))) for x in (T, v2))
    for img in PICTURE, tv_tensors.Image(BYTES):
        sf.manual_seed(0)
        results = [pixels(first(img)).tobytes() for _ in range(12)]
        assert len(set(results)) > 1
        sf.manual_seed(0)
        for expected in results:
            one, rest = second(img, {"copy": img, "label": 3})
            assert pixels(one).tobytes() == pixels(rest["copy"]).tobytes() == expected
            assert rest["label"] == 3


@pytest.mark.parametrize("lib", [T, v2])
def test_combinators(lib):
    add, double = lib.Lambda(lambda x: x + 1), lib.Lambda(lambda x: x * 2)
    sf.manual_seed(0)
    for transform, outcomes in [
        (lib.Compose([add, double]), {8}),
        (lib.RandomOrder([add, double]), {7, 8}),
        (lib.RandomChoice([add, double, abs], [1, 1, 0]), {4, 6}),
        (lib.RandomApply([add, double]), {3, 8}),
    ]:
        assert {transform(3) for _ in range(20)} == outcomes


def test_pipelines_of_both_versions_agree():
    normalize = (0.1, 0.2, 0.3), (0.5, 0.25, 2)
    old = T.Compose([T.Resize(9), T.ToTensor(), T.Normalize(*normalize)])
    to_float = [v2.ToImage(), v2.ToDtype(sf.float32, scale=True)]
    new = v2.Compose([v2.Resize(9), *to_float, v2.Normalize(*normalize)])
    image, label = new(PICTURE, sf.tensor(3))
    expected = (np.asarray(PICTURE.resize((12, 9), 2)) / 255 - normalize[0]) / normalize[1]
    np.testing.assert_allclose(read(image), expected.transpose(2, 0, 1), atol=1e-6)
    assert (sf.equal(image, old(PICTURE)), label.dtype) == (True, sf.int64)
    assert sf.equal(v2.ToTensor()(PIXELS), v2.Compose(to_float)(PIXELS))


def test_erasing_covers_the_share_asked_for():
    image = sf.ones(3, 20, 20)
    erased = T.RandomErasing(1, (0.25, 0.25), (1, 1), (2, 3, 4))(image)
    assert ((erased - image).sum((1, 2)).tolist(), image.sum()) == ([100, 200, 300], 1200)


def test_grids(tmp_path):
    images = sf.arange(1.0, 4).view(3, 1, 1, 1)
    grid = utils.make_grid(images, nrow=2, padding=1, pad_value=9)
    assert grid.tolist() == [[[9] * 5, [9, 1, 9, 2, 9], [9] * 5, [9, 3, 9, 9, 9], [9] * 5]] * 3
    utils.save_image(list(images), tmp_path / "a.PNG", padding=0, normalize=True)
    with Image.open(tmp_path / "a.PNG") as found:
        assert np.asarray(found)[..., 0].tolist() == [[0, 128, 255]]
    utils.save_image(BYTES, buffer := io.BytesIO(), "png")
    assert Image.open(buffer).tobytes() == PICTURE.tobytes()


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: T.Resize(0), ValueError, "Resize: size must be at least 1"),
        (lambda: T.Resize(8, 32), ValueError, "Resize: interpolation must be"),
        (lambda: T.Resize(8)(PIXELS), TypeError, "Resize: img must be a Pillow image or a Tensor"),
        (lambda: T.Resize(10**8)(PICTURE), MemoryError, "Resize: .* does not fit in memory"),
        (lambda: T.Compose([T.ToTensor]), TypeError, r"Compose: .*write ToTensor\(\)"),
        (lambda: T.ToTensor()(BYTES), TypeError, "ToTensor: pic must be a Pillow image or"),
        (lambda: T.Normalize(0, [1, 0]), ValueError, "Normalize: std must not be 0"),
        (lambda: T.Normalize(0, 1)(PICTURE), TypeError, "Normalize: .*as from ToTensor"),
        (lambda: T.Normalize([0, 0], 1)(BYTES / 1), ValueError, "Normalize: .* 3 channels"),
        (lambda: T.RandomCrop(25)(BYTES), ValueError, "RandomCrop: size must fit in .* 21x30"),
        (lambda: T.RandomHorizontalFlip(2), ValueError, r"p must be in \[0, 1\]"),
        (lambda: T.ColorJitter(hue=0.6), ValueError, "ColorJitter: hue must be in"),
        (lambda: T.Pad(-20)(PICTURE), ValueError, "Pad: padding must leave some"),
        (lambda: T.GaussianBlur(4), ValueError, "GaussianBlur: kernel_size must be odd"),
        (lambda: T.ToPILImage()(sf.tensor(PIXELS)), ValueError, "ToPILImage: .*1 to 4 channels"),
        (lambda: v2.Resize(3)("a"), TypeError, "Resize: the sample must be"),
        (lambda: F.adjust_contrast(PICTURE.convert("P"), 1), ValueError, "the mode of img must"),
        (lambda: utils.make_grid(BYTES, nrow=0), ValueError, "make_grid: nrow must be at least 1"),
        (lambda: utils.save_image(BYTES, io.BytesIO()), ValueError, "save_image: format"),
    ],
)
def test_bad_calls(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
