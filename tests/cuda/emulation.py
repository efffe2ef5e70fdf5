"""Builds the emulator of NVIDIA's driver and libraries, and runs a command on it.

python tests/cuda/emulation.py FOLDER COMMAND...
"""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCES = HERE.parents[1] / "src"
LIBRARIES = "libcuda.so.1", "libnvrtc.so.13", "libcublasLt.so.13", "libcudnn.so.9"


def build(folder):
    """Build it in `folder`, unless that is done. Return the environment that selects it."""
    folder.mkdir(parents=True, exist_ok=True)
    library, parts = folder / "libemulator.so", sorted((HERE / "emulator").iterdir())
    if not library.exists() or library.stat().st_mtime < max(p.stat().st_mtime for p in parts):
        unit = "".join(f'#include "{part}"\n' for part in parts if part.suffix == ".cpp")
        flags = ["-std=c++20", "-O1", "-fPIC", "-shared", "-fvisibility=hidden", f"-I{SOURCES}"]
        flags.append(f'-DDIALECT_HEADER="{HERE / "emulator" / "dialect.h"}"')
        command = ["g++", *flags, "-x", "c++", "-", "-o", library, "-ldl"]
        subprocess.run(command, input=unit, text=True, check=True)
    for name in LIBRARIES:
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(library.name)
    names = "SUREFOOT_CUDA_PATH", "SUREFOOT_CACHE_DIR", "EMULATOR_FOLDER"
    return {**os.environ, **dict.fromkeys(names, str(folder))}


if __name__ == "__main__":
    sys.exit(subprocess.run(sys.argv[2:], env=build(Path(sys.argv[1]).resolve())).returncode)
