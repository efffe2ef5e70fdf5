"""Save a pretrained ResNet as a graph, with its labels, for classify.cpp."""

import argparse
import runpy
from pathlib import Path

import surefoot as sf
from surefoot import nn


class Classifier(nn.Graph):
    """Takes an image with values in [0, 1], and gives the chance of each class."""

    def __init__(self, model: nn.Module, mean: list[float], deviation: list[float]) -> None:
        super().__init__()
        self.model, self.mean, self.deviation = model, sf.tensor(mean), sf.tensor(deviation)

    def build(self, image: sf.Tensor) -> sf.Tensor:
        scores: sf.Tensor = self.model(
            (image - self.mean.view(3, 1, 1)) / self.deviation.view(3, 1, 1)
        )
        return scores.softmax(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, help="a picture to convert for the C++ program")
    parser.add_argument("folder", type=Path, help="gets resnet.graph, image.ppm and labels.txt")
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="default: %(default)s")
    options = parser.parse_args()

    hub = runpy.run_path(str(Path(__file__).parents[1] / "classify_image.py"))
    model, prepare = hub["load"](options.model)
    resize, crop, to_tensor, normalize = prepare.transforms
    picture = crop(resize(hub["default_loader"](options.image)))
    names = hub["read_config"](hub["CLASS_NAMES_FROM"])["id2label"]

    options.folder.mkdir(parents=True, exist_ok=True)
    graph = Classifier(model, normalize.mean, normalize.std)
    graph.save(options.folder / "resnet.graph", to_tensor(picture)[None])
    picture.save(options.folder / "image.ppm")
    (options.folder / "labels.txt").write_text("".join(f"{names[str(n)]}\n" for n in range(1000)))


if __name__ == "__main__":
    main()
