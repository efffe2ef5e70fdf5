"""The examples in the README and the docs run, and print what they show."""

import doctest
import re
from pathlib import Path

from harness import python

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readme_trains_its_model():
    (source,) = blocks("README.md", "python")
    scope = {}
    exec(source, scope)
    assert scope["loss"].item() < 1  # chance is 1.1


def test_the_error_messages_are_the_real_ones():
    (source,) = blocks("docs/errors.md", "pycon")
    test = doctest.DocTestParser().get_doctest(source, {}, "errors.md", None, 0)
    assert doctest.DocTestRunner().run(test) == (0, 5)


def test_the_checkpoints_load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    exec("".join(blocks("docs/checkpoints.md", "python")), scope)
    assert (scope["checkpoint"]["options"].lr, scope["model"].in_features) == (0.1, 4)


def test_the_softmax_is_one_kernel(capsys):
    (source,) = blocks("docs/jit.md", "python")
    exec(source, {})
    assert "1 kernel\n" in capsys.readouterr().out


def test_the_guide_for_pytorch_users_shows_real_output():
    (source,) = blocks("docs/moving-from-pytorch.md", "pycon")
    code = f"""
        import doctest
        test = doctest.DocTestParser().get_doctest({source!r}, {{}}, "guide", None, 0)
        print(*doctest.DocTestRunner().run(test))
    """
    assert python(code) == "0 3"
