"""Every name of the API that real programs use."""

from pathlib import Path

from harness import python

NAMES = Path(__file__).parents[1] / "conformance" / "api.txt"


def test_every_name_resolves_after_a_plain_import():
    code = f"""
        import operator, surefoot
        for line in open({str(NAMES)!r}):
            if line[0].isdigit():
                try:
                    operator.attrgetter(line.split()[1])(surefoot)
                except AttributeError:
                    print(line.split()[1])
    """
    assert python(code).split() == []
