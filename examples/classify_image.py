"""Classify images with a pretrained ResNet, loaded by name from the Hugging Face hub."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import surefoot as sf
from surefoot import nn
from surefoot.vision import models, transforms
from surefoot.vision.datasets.folder import default_loader

try:
    from huggingface_hub import hf_hub_download
except ImportError as error:
    sys.exit(f'error: this example needs {error.name}: pip install "surefoot[examples]"')

CLASS_NAMES_FROM = "microsoft/resnet-50"  # timm's repositories do not name ImageNet's classes


def read_config(name: str) -> Any:
    return json.loads(Path(hf_hub_download(name, "config.json")).read_bytes())


def load(name: str) -> tuple[nn.Module, transforms.Compose]:
    """The model, and the preprocessing that it was trained for."""
    config = read_config(name)
    if config.get("architecture") not in models.list_models() or config["num_classes"] != 1000:
        raise ValueError(f"--model must be one of timm's plain ImageNet ResNets, got {name}")
    model = models.get_model(config["architecture"])
    model.load_state_dict(sf.load(hf_hub_download(name, "model.safetensors")))
    recipe = config["pretrained_cfg"]
    side = recipe["input_size"][-1]
    mode = transforms.InterpolationMode(recipe["interpolation"])
    steps: list[Any] = [
        transforms.Resize(int(side / recipe["crop_pct"]), mode),
        transforms.CenterCrop(side),
        transforms.ToTensor(),
        transforms.Normalize(recipe["mean"], recipe["std"]),
    ]
    return model.eval(), transforms.Compose(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGE")
    parser.add_argument("--model", default="timm/resnet18.a1_in1k", help="default: %(default)s")
    options = parser.parse_args()

    model, prepare = load(options.model)
    names = read_config(CLASS_NAMES_FROM)["id2label"]
    for path in options.images:
        with sf.no_grad():
            logits = model(prepare(default_loader(path))[None])[0]
        chances, labels = logits.softmax(0).topk(5)
        print(path)
        for chance, label in zip(chances.tolist(), labels.tolist(), strict=True):
            print(f"  {chance:6.1%}  {names[str(label)]}")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, sf.errors.Error) as problem:
        sys.exit(f"error: {problem}")
