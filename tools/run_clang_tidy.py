"""Run clang-tidy, in parallel, on each of the project's own files in a build.

Usage: run_clang_tidy.py BUILD_FOLDER [FILE...]
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1].resolve()
FOLDERS = ("src", "bindings", "tests", "examples")
# An option that only GCC knows, and the build's precompiled headers.
FOREIGN = r" -mstringop-strategy=libcall|( -Xclang)? -include(-pch)?( -Xclang)? \S*cmake_pch\S*"


def main() -> int:
    build, *chosen = (Path(argument).resolve() for argument in sys.argv[1:])
    # A file that is built once for each instruction set is checked once.
    commands = {
        Path(command["file"]): command
        for command in json.loads((build / "compile_commands.json").read_text())
        if any(Path(command["file"]).is_relative_to(ROOT / folder) for folder in FOLDERS)
    }
    for command in commands.values():
        command["command"] = re.sub(FOREIGN, "", command["command"])
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def passes(file: Path) -> bool:
            command = ["clang-tidy", "--quiet", "-p", folder, str(file)]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            if result.returncode != 0:
                print(result.stdout or result.stderr, flush=True)
            return result.returncode == 0

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            results = list(pool.map(passes, chosen or commands))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
