"""Train a small convolutional network to classify images.

By default it learns the handwritten digits that come with scikit-learn. With --data it reads
MNIST-format IDX files, such as those of MNIST or Fashion-MNIST.
"""

import argparse
import gzip
import math
import struct
import sys
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import surefoot as sf
from surefoot import nn
from surefoot.nn import functional as F
from surefoot.utils.data import DataLoader, TensorDataset

try:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from tqdm import tqdm
except ImportError as error:
    sys.exit(f'error: this example needs {error.name}: pip install "surefoot[examples]"')

IMAGE_SIDES = range(4, 129)


class Split(NamedTuple):
    """Grey images of shape (count, height, width), and the class of each."""

    images: NDArray[Any]
    labels: NDArray[Any]


class InputError(Exception):
    """A problem with the user's files or installation, described in one line."""


def load_digits() -> tuple[Split, Split]:
    """Return scikit-learn's 8x8 digits, with the same 30% held out in every run."""
    try:
        from sklearn import datasets
    except ImportError:
        raise InputError(
            'this example needs scikit-learn: pip install "surefoot[examples]"'
        ) from None
    digits = datasets.load_digits()
    order = np.random.RandomState(0).permutation(len(digits.target))
    test, train = np.split(order, [len(order) * 3 // 10])
    return (
        Split(digits.images[train], digits.target[train]),
        Split(digits.images[test], digits.target[test]),
    )


def find_idx(directory: Path, stem: str, dims: int) -> Path:
    """Find a file such as train-images-idx3-ubyte, however it is commonly spelled."""
    names = {f"{stem}{joint}idx{dims}-ubyte{end}" for joint in "-." for end in ("", ".gz")}
    try:
        found = [p for p in directory.iterdir() if p.name.lower() in names and p.is_file()]
    except OSError as error:
        raise InputError(f"cannot read the directory {directory}: {error.strerror}") from None
    if not found:
        raise InputError(f"{directory} has no file {stem}-idx{dims}-ubyte, with or without .gz")
    return min(found)


def read_idx(path: Path, dims: int) -> NDArray[np.uint8]:
    """Read an IDX file of unsigned bytes. Its contents, not its name, say if it is gzipped."""
    try:
        with path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            shape = parse_header(path, file.read(4 + 4 * dims), dims)
            size = math.prod(shape)
            # Reading in pieces keeps a header that lies from claiming memory.
            data = bytearray()
            while len(data) <= size and (piece := file.read(1 << 20)):
                data += piece
    except EOFError:
        raise InputError(f"{path} is truncated: its gzip stream ends early") from None
    except (OSError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if len(data) < size:
        raise InputError(f"{path} is truncated: shape {shape} needs {size} bytes, got {len(data)}")
    if len(data) > size:
        raise InputError(f"{path} has more than the {size} bytes that shape {shape} needs")
    return np.frombuffer(data, np.uint8).reshape(shape)


def parse_header(path: Path, header: bytes, dims: int) -> tuple[int, ...]:
    """Return the shape that an IDX header declares."""
    magic = bytes([0, 0, 8, dims])
    if not magic.startswith(header[:4]):
        raise InputError(
            f"{path} is not a {dims}-dimensional IDX file of bytes: "
            f"it must begin with {magic.hex()}, got {header[:4].hex()}"
        )
    if len(header) < 4 + 4 * dims:
        raise InputError(f"{path} is truncated: it ends inside its header")
    shape = struct.unpack(f">{dims}I", header[4:])
    if shape[0] == 0:
        raise InputError(f"{path} holds no samples")
    if any(side not in IMAGE_SIDES for side in shape[1:]):
        raise InputError(
            f"{path}: images must be {IMAGE_SIDES[0]} to {IMAGE_SIDES[-1]} pixels a side, "
            f"got {shape[1]}x{shape[2]}"
        )
    # Each byte is also held as a float32.
    if 5 * math.prod(shape) > sf.memory.limit():
        raise InputError(f"{path} declares shape {shape}, which does not fit in memory")
    return shape


def load_idx(directory: Path) -> tuple[Split, Split]:
    """Return the training and test sets of an MNIST-format directory."""
    splits = []
    for part in ("train", "t10k"):
        image_file = find_idx(directory, f"{part}-images", 3)
        label_file = find_idx(directory, f"{part}-labels", 1)
        images, labels = read_idx(image_file, 3), read_idx(label_file, 1)
        if len(images) != len(labels):
            raise InputError(
                f"{image_file} has {len(images)} images, but {label_file} has {len(labels)} labels"
            )
        splits.append(Split(images, labels))
    train, test = splits
    if train.images.shape[1:] != test.images.shape[1:]:
        raise InputError(
            f"{directory}: the training images have size {train.images.shape[1:]}, "
            f"but the test images {test.images.shape[1:]}"
        )
    return train, test


def as_dataset(split: Split, brightest: float) -> TensorDataset:
    """Return the images as floats in [0, 1] with one channel, beside their labels."""
    images = np.divide(split.images[:, None], brightest, dtype=np.float32)
    return TensorDataset(sf.from_numpy(images), sf.from_numpy(split.labels.astype(np.int64)))


def build_model(height: int, width: int, classes: int) -> nn.Module:
    """Return two convolutional stages, each of which halves the image, and two dense layers."""
    return nn.Sequential(
        nn.Conv2d(1, 32, 3, padding=1, bias=False),
        nn.BatchNorm2d(32),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Conv2d(32, 64, 3, padding=1, bias=False),
        nn.BatchNorm2d(64),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(64 * (height // 4) * (width // 4), 128),
        nn.ReLU(),
        nn.Dropout(0.1),
        nn.Linear(128, classes),
    )


def fit(model: nn.Module, loader: DataLoader[Any], epochs: int, peak_lr: float) -> list[float]:
    """Train `model`, and return the loss at each step."""
    optimizer = sf.optim.AdamW(model.parameters())
    device = next(model.parameters()).device
    steps = epochs * len(loader)
    losses: list[float] = []
    model.train()
    with tqdm(total=steps, unit="batch") as bar:
        for epoch in range(epochs):
            bar.set_description(f"epoch {epoch + 1}/{epochs}", refresh=False)
            for images, labels in loader:
                # The rate rises for the first tenth of the run, then falls to zero.
                done = (len(losses) + 0.5) / steps
                optimizer.param_groups[0]["lr"] = peak_lr * min(done / 0.1, (1 - done) / 0.9)

                optimizer.zero_grad()
                loss = F.cross_entropy(model(images.to(device)), labels.to(device))
                loss.backward()
                optimizer.step()

                losses.append(float(loss.item()))
                bar.set_postfix_str(f"loss {losses[-1]:.3f}", refresh=False)
                bar.update()
    return losses


def predict(model: nn.Module, dataset: TensorDataset, batch_size: int) -> NDArray[np.int64]:
    """Return the likeliest class of each image."""
    model.eval()
    device = next(model.parameters()).device
    with sf.no_grad():
        scores = [model(images.to(device)) for images, _ in DataLoader(dataset, batch_size)]
    return np.concatenate([batch.argmax(1).cpu().numpy() for batch in scores])


def save_picture(path: Path, losses: list[float], test: Split, guesses: NDArray[np.int64]) -> None:
    """Draw the loss curve beside the first test images and the model's guesses."""
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    FigureCanvasAgg(figure)
    grid = figure.add_gridspec(4, 12)
    curve = figure.add_subplot(grid[:, :6])
    curve.plot(np.maximum(losses, 1e-6), linewidth=0.7)
    curve.set(title="Training loss", xlabel="step", ylabel="cross entropy", yscale="log")
    for place in range(min(24, len(guesses))):
        guess, label = guesses[place], test.labels[place]
        cell = figure.add_subplot(grid[place // 6, 6 + place % 6])
        cell.imshow(test.images[place], cmap="gray_r")
        title, colour = (
            (f"{guess}", "green") if guess == label else (f"{guess} (is {label})", "red")
        )
        cell.set_title(title, color=colour, fontsize=10)
        cell.set_axis_off()
    try:
        figure.savefig(path, format=path.suffix[1:] or "png")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write {path}: {error}") from None


def parse_options() -> argparse.Namespace:
    """Read and check the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="a directory of IDX files, gzipped or not")
    add("--epochs", type=int, help="default: 30 for small data sets, down to 3 for large ones")
    add("--batch-size", type=int, default=64, help="default: %(default)s")
    add("--lr", type=float, default=3e-3, help="the peak learning rate (default: %(default)s)")
    add("--seed", type=int, default=0, help="default: %(default)s")
    add("--device", choices=["cpu", "cuda"], default="cpu", help="default: %(default)s")
    add("--output", type=Path, default="classifier.png", help="the picture (default: %(default)s)")
    options = parser.parse_args()
    for name in ("epochs", "batch_size", "lr"):
        value = getattr(options, name)
        if value is not None and not 0 < value < 2**31:
            parser.error(f"--{name.replace('_', '-')} must be above 0 and below 2**31, got {value}")
    if not 0 <= options.seed < 2**63:
        parser.error(f"--seed must be in [0, 2**63), got {options.seed}")
    if options.output.is_dir() or not options.output.parent.is_dir():
        parser.error(f"--output must be a file in an existing directory, got {options.output}")
    if options.device == "cuda" and not sf.cuda.is_available():
        parser.error("--device cuda needs a GPU; python -m surefoot --doctor says what is missing")
    return options


def main() -> None:
    """Load, train, evaluate and draw."""
    options = parse_options()
    train, test = load_digits() if options.data is None else load_idx(options.data)
    count, height, width = train.images.shape
    classes = int(max(train.labels.max(), test.labels.max())) + 1
    print(
        f"{count} training and {len(test.labels)} test images, {height}x{width}, {classes} classes"
    )

    sf.manual_seed(options.seed)
    model = build_model(height, width, classes).to(options.device)
    brightest = max(float(train.images.max()), 1.0)
    loader = DataLoader(as_dataset(train, brightest), options.batch_size, shuffle=True)
    epochs = options.epochs or min(30, max(3, 180_000 // count))
    losses = fit(model, loader, epochs, options.lr)

    guesses = predict(model, as_dataset(test, brightest), options.batch_size)
    save_picture(options.output, losses, test, guesses)
    print(f"saved the loss curve and sample predictions to {options.output}")
    print(f"test accuracy: {np.mean(guesses == test.labels):.3f}")


if __name__ == "__main__":
    try:
        main()
    except (InputError, MemoryError) as problem:
        sys.exit(f"error: {str(problem) or 'out of memory'}")
    except KeyboardInterrupt:
        sys.exit(130)
