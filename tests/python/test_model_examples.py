"""The examples that load pretrained weights, and the character-level GPT."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import surefoot as sf
from harness import read

EXAMPLES = Path(__file__).parents[2] / "examples"

# What transformers and timm give on PyTorch: every 12,000th and every 100th logit.
GPT2_LOGITS = [
    [-31.6921, -39.977, -40.8741, -38.9071, -35.9895],
    [-38.7908, -40.4916, -49.3444, -50.2525, -50.8604],
    [-53.4945, -54.0579, -56.4319, -57.8924, -59.6748],
    [-53.6018, -57.4684, -68.089, -64.5102, -65.2683],
    [-67.0324, -65.0046, -74.1528, -76.2376, -77.0346],
]
RESNET_LOGITS = [
    *(-8.7284, -9.0276, -10.5021, -8.442, -7.7744, -9.7097, -6.1973, -6.1903, -8.8638, -7.8342)
]


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    return run


# The hub's client warns of things that are no concern of the examples.
hub = pytest.mark.filterwarnings("ignore:::huggingface_hub")


@hub
def test_gpt2_matches_transformers(run):
    model, tokenizer = runpy.run_path(str(EXAMPLES / "generate_text.py"))["load"](
        "distilbert/distilgpt2"
    )
    tokens, cache = sf.tensor(tokenizer.encode("The capital of France is").ids), model.new_cache(5)
    with sf.no_grad():
        parts = [model(tokens[start:end], cache, start) for start, end in ((0, 2), (2, 3), (3, 5))]
    np.testing.assert_allclose(read(sf.cat(parts))[:, ::12000], GPT2_LOGITS, rtol=0, atol=1e-3)
    del model
    text = run("generate_text.py", "The capital of France is", "--temperature=0", "--tokens=7")
    assert text == "The capital of France is the capital of the French Republic.\n"


@hub
def test_resnet_matches_timm(run):
    from PIL import Image

    model, prepare = runpy.run_path(str(EXAMPLES / "classify_image.py"))["load"](
        "timm/resnet18.a1_in1k"
    )
    y, x = np.mgrid[:240, :320]
    image = Image.fromarray(np.dstack([x % 256, (x // 20 + y // 20) % 2 * 255, y]).astype("uint8"))
    logits = read(model(prepare(image)[None]))[0]
    np.testing.assert_allclose(logits[::100], RESNET_LOGITS, rtol=0, atol=1e-3)
    image.save("checks.png")
    assert run("classify_image.py", "checks.png").splitlines()[1].endswith("shower curtain")


TEXT = "Où est le café?\nIci, à gauche.\n" * 20
SMALL = ["--context=8", "--width=16", "--layers=1", "--batch-size=4", "--sample=20"]


def test_char_gpt_learns_and_resumes_exactly(run):
    Path("a.txt").write_text(TEXT, "utf-8")
    train = "train_char_gpt.py", "a.txt", *SMALL, "--lr=0.03"
    whole = run(*train, "--steps=100", "--checkpoint=whole.pt")
    run(*train, "--steps=37")
    resumed = run(*train, "--steps=100")
    assert "resuming from step 37" in resumed
    assert resumed.partition("step 100")[2] == whole.partition("step 100")[2]
    assert float(whole.partition("held out ")[2].split()[0]) < 1  # chance is 2.9
    found, expected = (sf.load(name)["model"] for name in ("char_gpt.pt", "whole.pt"))
    assert all(sf.equal(found[name], expected[name]) for name in expected)
    with pytest.raises(SystemExit, match="has width 16, not 32"):
        run(*train, "--width=32")
    Path("a.txt").write_text(TEXT + "!", "utf-8")
    with pytest.raises(SystemExit, match=r"was not trained on a\.txt"):
        run(*train)


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        (TEXT.encode("utf-8-sig"), None),
        (TEXT.encode("utf-16"), None),
        (f"\ufeff{TEXT}".encode("utf-16-be"), None),
        (TEXT.encode("utf-32"), None),
        (TEXT.replace("\n", "\r\n").encode(), None),
        (TEXT.encode("latin-1"), "latin-1"),
    ],
    ids=range(6),
)
def test_char_gpt_reads_text_as_people_save_it(tmp_path, data, encoding):
    (path := tmp_path / "a.txt").write_bytes(data)
    assert runpy.run_path(str(EXAMPLES / "train_char_gpt.py"))["read_text"](path, encoding) == TEXT


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a\nb\xe9", "line 2 has the byte 0xe9.*--encoding latin-1"),
        ("abc".encode("utf-16-le"), "NUL bytes"),
        (b"", "has 0 characters"),
        (b"short", "has 5 characters, and --context 8 needs at least 18"),
    ],
)
def test_char_gpt_explains_bad_text(run, data, message):
    Path("a.txt").write_bytes(data)
    with pytest.raises(SystemExit, match=message):
        run("train_char_gpt.py", "a.txt", *SMALL)
