"""Runs workloads on one framework, as `run.py` asks: a line of JSON in, a line of JSON out."""

import importlib
import json
import sys
import time

from workloads import WORKLOADS


def main() -> None:
    fw = importlib.import_module(sys.argv[1])
    fw.set_num_threads(int(sys.argv[2]))
    # Surefoot defers work, all of which must fall inside the timing.
    finish = getattr(fw, "synchronize", lambda: None)
    print(json.dumps(fw.__version__), flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        if isinstance(request, str):
            step = WORKLOADS[request](fw)
            samples = [step().flatten()[::4099].tolist() for _ in range(3)]
            print(json.dumps(samples), flush=True)
            continue
        start, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < request:
            result = step()
            finish()
            del result
            count += 1
        print(json.dumps(elapsed / count), flush=True)


if __name__ == "__main__":
    main()
