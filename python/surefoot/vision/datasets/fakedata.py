"""Random images, for trying a program without data."""

from typing import Any

import surefoot as sf
from surefoot import _checks
from surefoot.vision.datasets.vision import VisionDataset, _Transform
from surefoot.vision.transforms.functional import to_pil_image

__all__ = ["FakeData"]


class FakeData(VisionDataset):
    """Noise with random labels. A sample depends only on `index + random_offset`."""

    def __init__(
        self,
        size: int = 1000,
        image_size: tuple[int, ...] = (3, 224, 224),
        num_classes: int = 10,
        transform: _Transform = None,
        target_transform: _Transform = None,
        random_offset: int = 0,
    ) -> None:
        super().__init__(transform=transform, target_transform=target_transform)
        self.size = _checks.integer("FakeData", "size", size, 0)
        rank = 2 if isinstance(image_size, (tuple, list)) and len(image_size) == 2 else 3
        self.image_size = _checks.sizes("FakeData", "image_size", image_size, rank, 1)
        if rank == 3:
            _checks.choice("FakeData", "image_size[0]", self.image_size[0], (1, 2, 3, 4))
        self.num_classes = _checks.integer("FakeData", "num_classes", num_classes, 1)
        self.random_offset = _checks.integer("FakeData", "random_offset", random_offset)

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        generator = sf.Generator().manual_seed(self._position(index) + self.random_offset)
        pixels = sf.randint(256, self.image_size, generator=generator, dtype=sf.uint8, device="cpu")
        label = int(sf.randint(self.num_classes, (), generator=generator, device="cpu"))
        return self._transformed(to_pil_image(pixels), label)
