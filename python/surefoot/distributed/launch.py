"""`distributed.run`, which also passes `--local-rank` to a script that declares that flag."""

import sys

from surefoot.distributed import _launcher

__all__ = ["main"]


def main(args: list[str] | None = None) -> None:
    """Run the job that the command line, or `args`, describes. Exit with its status if it fails."""
    if status := _launcher.main("surefoot.distributed.launch", args, is_legacy=True):
        sys.exit(status)


if __name__ == "__main__":
    main()
