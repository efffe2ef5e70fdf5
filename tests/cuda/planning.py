"""Asks the real cuDNN to plan the graphs that the emulator recorded, for an H100 it is told of.

python tests/cuda/planning.py DRIVER_STUB LIBCUDNN GRAPH...

A graph passes if cuDNN has a kernel for it, or compiles one, which the stub of the driver then
cannot load. It prints how many passed, and fails at the first that does not.
"""

import ctypes
import json
import sys
from pathlib import Path

INT64, BOOLEAN, HANDLE, LINK, HEURISTIC_MODE, CHARACTERS = 3, 2, 0, 15, 8, 24
ENGINE_CONFIG, HEURISTIC, PLAN, DEVICE = 3, 4, 5, 38
COMPILED_BUT_NOT_LOADED = 5001  # CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER, from the stub
H100 = {
    **{"deviceVer": 900, "deviceName": "H100", "multiProcessorCount": 132, "warpSize": 32},
    **{"maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448},
    **{"reservedSharedMemoryPerBlock": 1024, "maxRegistersPerSM": 65536, "regsPerBlock": 65536},
    **{"maxCtasPerSM": 32, "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048},
    **{"maxBlockSize": [1024, 1024, 64], "maxGridSize": [2**31 - 1, 65535, 65535]},
    **{"totalGlobalMem": 80 << 30, "l2CacheSize": 50 << 20, "supportCoopLaunch": 1},
    **{"smClockRateKHz": 1980000, "memClockRateKHz": 2619000, "driverVer": 13000},
    **{"pciDeviceId": 0, "cudaDeviceId": 0, "isTccDriver": 0},
}


class Cudnn:
    def __init__(self, path):
        self.library = ctypes.CDLL(path)

    def create(self, kind):
        made = ctypes.c_void_p()
        assert self.library.cudnnBackendCreateDescriptor(kind, ctypes.byref(made)) == 0
        return made

    def set(self, descriptor, attribute, kind, values):
        width = 8 if kind in (INT64, LINK) else 1 if kind in (BOOLEAN, CHARACTERS) else 4
        data = b"".join(value.to_bytes(width, sys.byteorder) for value in values)
        count = ctypes.c_int64(len(values))
        assert self.library.cudnnBackendSetAttribute(descriptor, attribute, kind, count, data) == 0

    def finalized(self, kind, *settings):
        made = self.create(kind)
        for setting in settings:
            self.set(made, *setting)
        status = self.library.cudnnBackendFinalize(made)
        return made.value if status in (0, COMPILED_BUT_NOT_LOADED) else None

    def replay(self, lines):
        """The last descriptor that the calls make, which is the graph."""
        known = {}
        for verb, *words in map(str.split, lines):
            numbers = list(map(int, words))
            if verb == "create":
                current = known[numbers[1]] = self.create(numbers[0])
            elif verb == "finalize":
                assert self.library.cudnnBackendFinalize(current) == 0
            elif numbers[1] == LINK:
                self.set(current, *numbers[:2], [known[n].value for n in numbers[2:]])
            elif numbers[1] != HANDLE:
                self.set(current, *numbers[:2], numbers[2:])
        return current.value

    def plans(self, graph, gpu):
        device = self.finalized(DEVICE, (2702, CHARACTERS, json.dumps(gpu).encode() + b"\0"))
        settings = (201, LINK, [graph]), (200, HEURISTIC_MODE, [3]), (204, LINK, [device])
        ranking = ctypes.c_void_p(self.finalized(HEURISTIC, *settings))
        engines = (ctypes.c_void_p * 4)(*(self.create(ENGINE_CONFIG) for _ in range(4)))
        found = ctypes.c_int64()
        status = self.library.cudnnBackendGetAttribute(
            ranking, 202, LINK, ctypes.c_int64(4), ctypes.byref(found), engines
        )
        return status == 0 and any(
            self.finalized(PLAN, (401, LINK, [engine]), (407, LINK, [device]))
            for engine in engines[: found.value]
        )


if __name__ == "__main__":
    ctypes.CDLL(sys.argv[1])  # cuDNN will not compile without a driver, though it runs nothing
    cudnn = Cudnn(sys.argv[2])
    for path in sys.argv[3:]:
        assert cudnn.plans(cudnn.replay(Path(path).read_text().splitlines()), H100), path
    print(len(sys.argv[3:]))
