"""torchrun's counterpart: `python -m surefoot.distributed.run --nproc-per-node N script.py`."""

import sys

from surefoot.distributed import _launcher

__all__ = ["main"]


def main(args: list[str] | None = None) -> None:
    """Run the job that the command line, or `args`, describes. Exit with its status if it fails."""
    if status := _launcher.main("surefoot.distributed.run", args, is_legacy=False):
        sys.exit(status)


if __name__ == "__main__":
    main()
