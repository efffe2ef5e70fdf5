"""Continue a prompt with a pretrained GPT-2, loaded by name from the Hugging Face hub."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import surefoot as sf
from surefoot import Tensor, nn
from surefoot.nn import functional as F

try:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer
except ImportError as error:
    sys.exit(f'error: this example needs {error.name}: pip install "surefoot[examples]"')


class Projection(nn.Module):
    """A linear layer whose weight is stored transposed, as GPT-2's files have it."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(sf.empty(inputs, outputs))
        self.bias = nn.Parameter(sf.empty(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight + self.bias


class Block(nn.Module):
    """Causal self-attention, then a two-layer perceptron."""

    def __init__(self, width: int, heads: int, eps: float) -> None:
        super().__init__()
        self.heads = heads
        self.ln_1, self.ln_2 = nn.LayerNorm(width, eps), nn.LayerNorm(width, eps)
        self.attn = nn.ModuleDict(
            {"c_attn": Projection(width, 3 * width), "c_proj": Projection(width, width)}
        )
        self.mlp = nn.ModuleDict(
            {"c_fc": Projection(width, 4 * width), "c_proj": Projection(4 * width, width)}
        )

    def forward(self, x: Tensor, cache: Tensor, start: int) -> Any:
        end = start + len(x)
        qkv = self.attn["c_attn"](self.ln_1(x)).view(len(x), 3, self.heads, -1).permute(1, 2, 0, 3)
        cache[:, :, start:end] = qkv[1:]
        keys, values = cache[:, :, :end]
        allowed = sf.arange(end) <= sf.arange(start, end)[:, None]
        mixed = F.scaled_dot_product_attention(qkv[0], keys, values, allowed)
        x = x + self.attn["c_proj"](mixed.transpose(0, 1).flatten(1))
        hidden = F.gelu(self.mlp["c_fc"](self.ln_2(x)), approximate="tanh")
        return x + self.mlp["c_proj"](hidden)


class GPT2(nn.Module):
    """The logits of the token that follows each of a sequence's tokens."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.config = config
        width, eps = config["n_embd"], config["layer_norm_epsilon"]
        self.wte = nn.Embedding(config["vocab_size"], width, device="meta")
        self.wpe = nn.Embedding(config["n_positions"], width, device="meta")
        self.h = nn.ModuleList(
            Block(width, config["n_head"], eps) for _ in range(config["n_layer"])
        )
        self.ln_f = nn.LayerNorm(width, eps)

    def new_cache(self, length: int) -> list[Tensor]:
        """Room for each block's keys and values, so that a token is processed only once."""
        heads = self.config["n_head"]
        return [sf.zeros(2, heads, length, self.config["n_embd"] // heads) for _ in self.h]

    def forward(self, tokens: Tensor, cache: list[Tensor], start: int = 0) -> Tensor:
        x = self.wte(tokens) + self.wpe(sf.arange(start, start + len(tokens)))
        for block, entries in zip(self.h, cache, strict=True):
            x = block(x, entries, start)
        return F.linear(self.ln_f(x), self.wte.weight)


def fetch(model: str, name: str) -> str:
    """The path of one of the model's files, in a local folder or from the hub."""
    return str(Path(model, name)) if Path(model).is_dir() else hf_hub_download(model, name)


def load(name: str) -> tuple[GPT2, Any]:
    config = json.loads(Path(fetch(name, "config.json")).read_bytes())
    if config.get("model_type") != "gpt2":
        raise ValueError(f"--model must be a GPT-2, but {name} is a {config.get('model_type')}")
    weights = {
        key.removeprefix("transformer."): value.float()
        for key, value in sf.load(fetch(name, "model.safetensors")).items()
        if not key.endswith((".attn.bias", ".attn.masked_bias", "lm_head.weight"))  # masks; tied
    }
    model = GPT2(config)
    model.load_state_dict(weights, assign=True)
    tokenizer = Tokenizer.from_str(Path(fetch(name, "tokenizer.json")).read_text("utf-8"))
    # From version 1 of the library on, a tokenizer is compiled before use.
    return model.eval(), tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


@sf.no_grad()
def generate(
    model: GPT2, prompt: list[int], count: int, temperature: float, top_k: int
) -> Iterator[int]:
    """Up to `count` tokens. A temperature of 0 always takes the likeliest."""
    cache, start, tokens = model.new_cache(len(prompt) + count), 0, sf.tensor(prompt)
    for _ in range(count):
        logits = model(tokens, cache, start)[-1]
        start += len(tokens)
        best, tokens = logits.topk(min(top_k, len(logits)) if temperature else 1)
        if temperature:
            tokens = tokens[((best - best[0]).double() / temperature).softmax(0).multinomial(1)]
        if int(tokens) == model.config["eos_token_id"]:
            return
        yield int(tokens)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("prompt", nargs="?", default="The meaning of life is")
    add("--model", default="distilbert/distilgpt2", help="a name or a folder (%(default)s)")
    add("--tokens", type=int, default=40, help="how many to add (%(default)s)")
    add("--temperature", type=float, default=0.8, help="0 takes the likeliest (%(default)s)")
    add("--top-k", type=int, default=40, help="how many tokens to choose among (%(default)s)")
    add("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.tokens < 1 or options.top_k < 1 or not options.temperature >= 0:
        parser.error("--tokens and --top-k must be at least 1, and --temperature at least 0")

    sf.manual_seed(options.seed)
    model, tokenizer = load(options.model)
    prompt = tokenizer.encode(options.prompt).ids or [model.config["bos_token_id"]]
    if len(prompt) + options.tokens > model.config["n_positions"]:
        parser.error(
            f"the prompt's {len(prompt)} tokens and --tokens {options.tokens} must add up to at "
            f"most {model.config['n_positions']}"
        )
    tokens = generate(model, prompt, options.tokens, options.temperature, options.top_k)
    print(options.prompt + tokenizer.decode(list(tokens)))


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, sf.errors.Error) as problem:
        sys.exit(f"error: {problem}")
