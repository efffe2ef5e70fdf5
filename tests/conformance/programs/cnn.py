"""A first CNN, as tutorials write it: argparse, a data set, loader workers and a scheduler."""

import argparse

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
import torch.optim as optim
from _draws import initialise, rng
from torch.optim.lr_scheduler import StepLR
from torch.utils.data import DataLoader, Dataset, Subset


class Stripes(Dataset):
    def __init__(self, size):
        self.labels = rng.randint(0, 4, size)
        self.images = rng.randint(0, 128, (size, 16, 16)).astype(np.uint8)
        for image, label in zip(self.images, self.labels, strict=True):
            image[4 * label : 4 * label + 2] += 100

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        image = torch.from_numpy(self.images[index]).float().div(255).unsqueeze(0)
        return image.sub_(0.3).div_(0.2), int(self.labels[index])


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 8, 3, 1)
        self.conv2 = nn.Conv2d(8, 16, 3, 1)
        self.fc1 = nn.Linear(16 * 6 * 6, 32)
        self.fc2 = nn.Linear(32, 4)

    def forward(self, x):
        x = F.relu(self.conv1(x))
        x = F.max_pool2d(F.relu(self.conv2(x)), 2)
        x = F.relu(self.fc1(x.view(x.size(0), -1)))
        return F.log_softmax(self.fc2(x), dim=1)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--lr", type=float, default=0.3)
    args = parser.parse_args()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.benchmark = True

    data = Stripes(130)
    order = rng.permutation(100).tolist()
    train_loader = DataLoader(data, batch_size=24, sampler=order, num_workers=2)
    test_loader = DataLoader(Subset(data, range(100, 130)), batch_size=16)
    model = initialise(Net()).to(device)
    optimizer = optim.Adadelta(model.parameters(), lr=args.lr)
    scheduler = StepLR(optimizer, step_size=1, gamma=0.7)
    print(model)

    for epoch in range(1, args.epochs + 1):
        model.train()
        for batch, (images, target) in enumerate(train_loader):
            optimizer.zero_grad()
            loss = F.nll_loss(model(images.to(device)), target.to(device, non_blocking=True))
            loss.backward()
            optimizer.step()
            print(f"epoch {epoch} [{batch + 1}/{len(train_loader)}] loss {loss.item():.6f}")

        model.eval()
        test_loss = correct = 0
        with torch.no_grad():
            for images, target in test_loader:
                output = model(images.to(device)).cpu()
                test_loss += F.nll_loss(output, target, reduction="sum").item()
                prediction = output.argmax(dim=1, keepdim=True)
                correct += prediction.eq(target.view_as(prediction)).sum().item()
        scheduler.step()
        print(f"test loss {test_loss / 30:.6f}, {correct}/30, lr {scheduler.get_last_lr()[0]:.6f}")


if __name__ == "__main__":
    main()
