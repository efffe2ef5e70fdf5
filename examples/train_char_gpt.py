"""Train a character-level GPT on a text file, then sample from it.

If the checkpoint exists, training resumes from it, exactly as if it had never stopped.
"""

import argparse
import hashlib
import math
import sys
from pathlib import Path
from typing import Any

import surefoot as sf
from surefoot import Tensor, nn
from surefoot.nn import functional as F

MAX_TEXT_BYTES = 100_000_000
WARMUP_STEPS = 100
# What a checkpoint fixes.
DEFAULTS: dict[str, Any] = {
    **{"context": 64, "width": 128, "layers": 4, "heads": 4},
    **{"batch_size": 16, "lr": 2e-3, "dropout": 0.1, "seed": 0},
}


class Block(nn.Module):
    """Causal self-attention, then a two-layer perceptron."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.out = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.GELU(),
            nn.Linear(4 * width, width),
            nn.Dropout(dropout),
        )

    def forward(self, x: Tensor) -> Any:
        query, key, value = self.qkv(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class GPT(nn.Module):
    """The logits of the character that follows each one in a batch of sequences."""

    def __init__(self, alphabet: int, config: dict[str, Any]) -> None:
        super().__init__()
        width = config["width"]
        self.context: int = config["context"]
        self.characters = nn.Embedding(alphabet, width)
        self.positions = nn.Embedding(self.context, width)
        blocks = [Block(width, config["heads"], config["dropout"]) for _ in range(config["layers"])]
        self.body = nn.Sequential(*blocks, nn.LayerNorm(width), nn.Linear(width, alphabet))

    def forward(self, tokens: Tensor) -> Any:
        return self.body(self.characters(tokens) + self.positions(sf.arange(tokens.shape[1])))


def read_text(path: Path, encoding: str | None) -> str:
    """The text with plain line ends. It is UTF-8 unless a byte-order mark or the user says not."""
    with path.open("rb") as file:
        data = file.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise ValueError(f"{path} is larger than the limit of {MAX_TEXT_BYTES} bytes")
    marked = "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"
    marks = (name for name in marked if data.startswith("\ufeff".encode(name)))
    encoding = encoding or next(marks, "utf-8")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"{path} is not {encoding}: line {line} has the byte {data[error.start]:#04x}. "
            "Name its encoding, as in --encoding latin-1 or --encoding cp1252"
        ) from None
    if "\0" in text:
        raise ValueError(f"{path} has NUL bytes: it is binary, or needs --encoding utf-16-le")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def loss_at(model: GPT, data: Tensor, starts: Tensor) -> Tensor:
    windows = data[starts[:, None] + sf.arange(model.context + 1)]
    return F.cross_entropy(model(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())


@sf.no_grad()
def sample(model: GPT, first: int, count: int) -> list[int]:
    tokens = [first]
    for _ in range(count):
        logits = model(sf.tensor([tokens[-model.context :]]))[0, -1]
        tokens.append(int(logits.softmax(0).multinomial(1)))
    return tokens


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("text", type=Path)
    add("--encoding", help="default: UTF-8, or what a byte-order mark says")
    add("--checkpoint", type=Path, default="char_gpt.pt", help="default: %(default)s")
    add("--steps", type=int, default=2000, help="the step to stop at (default: %(default)s)")
    add("--save-every", type=int, default=100, metavar="STEPS", help="default: %(default)s")
    add("--sample", type=int, default=300, metavar="CHARACTERS", help="default: %(default)s")
    for name, value in DEFAULTS.items():
        add(f"--{name.replace('_', '-')}", type=type(value), help=f"default: {value}")
    options = parser.parse_args()
    for name in ("steps", "save_every", "sample", *DEFAULTS):
        value, may_be_zero = getattr(options, name), name in ("steps", "sample", "dropout", "seed")
        if value is not None and not (0 < value < 2**31 or (value == 0 and may_be_zero)):
            least = "at least 0" if may_be_zero else "above 0"
            parser.error(f"--{name.replace('_', '-')} must be {least} and below 2**31, got {value}")
    if not options.checkpoint.parent.is_dir() or options.checkpoint.suffix == ".safetensors":
        parser.error(f"--checkpoint must be a .pt file in a directory, got {options.checkpoint}")
    return options


def settle(options: argparse.Namespace, digest: str) -> tuple[dict[str, Any], Any]:
    """The settings of the run, and the checkpoint that it resumes from, if any."""
    given = {name: value for name in DEFAULTS if (value := getattr(options, name)) is not None}
    if not options.checkpoint.exists():
        return DEFAULTS | given, None
    saved = sf.load(options.checkpoint)
    advice = "choose another --checkpoint to start afresh"
    if not isinstance(saved, dict) or saved.get("text_sha256") != digest:
        raise ValueError(f"{options.checkpoint} was not trained on {options.text}; {advice}")
    for name, value in given.items():
        if value != (old := saved["config"][name]):
            raise ValueError(f"{options.checkpoint} has {name} {old}, not {value}; {advice}")
    return saved["config"], saved


def main() -> None:
    options = parse_options()
    text = read_text(options.text, options.encoding)
    digest = hashlib.sha256(text.encode()).hexdigest()
    config, saved = settle(options, digest)
    context, batch_size = config["context"], config["batch_size"]
    if config["width"] % config["heads"]:
        raise ValueError(f"--heads must divide --width {config['width']}, got {config['heads']}")
    if len(text) < 2 * (context + 1):
        raise ValueError(
            f"{options.text} has {len(text)} characters, and --context {context} needs at least "
            f"{2 * (context + 1)}; use a longer text or a shorter context"
        )
    alphabet = sorted(set(text))
    number = {character: place for place, character in enumerate(alphabet)}
    data = sf.tensor([number[character] for character in text])
    held_out = max(len(data) // 10, context + 1)
    train, test = data[:-held_out], data[-held_out:]
    print(f"{len(text)} characters, {len(alphabet)} different")

    sf.manual_seed(config["seed"])
    model = GPT(len(alphabet), config)
    optimizer = sf.optim.AdamW(model.parameters(), config["lr"], betas=(0.9, 0.99))
    done = 0
    if saved is not None:
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        sf.set_rng_state(saved["rng"])
        done = saved["step"]
        print(f"resuming from step {done} of {options.checkpoint}")

    for step in range(done + 1, options.steps + 1):
        # The rate depends on the step alone, so that a run can be extended.
        factor = min(step / WARMUP_STEPS, math.sqrt(WARMUP_STEPS / step))
        optimizer.param_groups[0]["lr"] = config["lr"] * factor
        loss = loss_at(model.train(), train, sf.randint(len(train) - context, (batch_size,)))
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if step % options.save_every == 0 or step == options.steps:
            with sf.no_grad():
                starts = sf.arange(32) * (len(test) - context) // 32
                test_loss = float(loss_at(model.eval(), test, starts))
            if not math.isfinite(test_loss):
                raise ValueError(f"the loss is {test_loss} at step {step}; lower --lr")
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            facts = {"step": step, "config": config, "text_sha256": digest}
            sf.save({**state, **facts, "rng": sf.get_rng_state()}, options.checkpoint)
            print(f"step {step}: loss {loss.item():.4f}, held out {test_loss:.4f}", flush=True)

    if options.sample:
        print("".join(alphabet[n] for n in sample(model.eval(), number[text[0]], options.sample)))


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        main()
    except (OSError, LookupError, ValueError, MemoryError) as problem:
        sys.exit(f"error: {str(problem) or 'out of memory'}")
    except KeyboardInterrupt:
        sys.exit(130)
