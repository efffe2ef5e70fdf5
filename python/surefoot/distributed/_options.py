"""The launcher's command line, which is torchrun's with a list of hosts and `--as`."""

import argparse
import os
import re
import shutil
from typing import Any, NoReturn

import surefoot as sf
from surefoot import _launch, compat

_MOST_RANKS_ON_A_HOST = 1024
_HOST = re.compile(r"([A-Za-z0-9_][A-Za-z0-9_.-]*)(?::([0-9]{1,9})|\s+slots=([0-9]{1,9}))?")
# Flags that would change what happens, with the one value that does not.
_UNSUPPORTED = {"log-dir": None, "redirects": "0", "tee": "0", "local-ranks-filter": ""}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}\n")

    def flag(self, name: str, *others: str, **options: Any) -> None:
        """Add a flag in both of its spellings."""
        spellings = dict.fromkeys([f"--{name}", f"--{name.replace('-', '_')}", *others])
        self.add_argument(*spellings, **options)


def _parser(program: str, is_legacy: bool) -> _Parser:
    parser = _Parser(prog=program, description="Run a script as the ranks of a job.")
    flag, switch = parser.flag, {"action": "store_true"}
    flag(
        "nproc-per-node",
        "--nproc",
        default="1",
        help="ranks on each host: a number, cpu, gpu or auto",
    )
    flag("as", dest="framework", choices=compat.FRAMEWORKS, help="what the script imports")
    flag("hosts", help="hosts to reach by ssh: NAME[:RANKS],...")
    flag("hostfile", help="a file with a NAME[:RANKS] on each line")
    flag("nnodes", "--nnode", help="how many hosts; without --hosts, run this command on each")
    flag("node-rank", type=int, help="which of them this is")
    flag("master-addr", help="the address of host 0")
    flag("master-port", type=int, help="a free port there")
    flag("rdzv-endpoint", default="", help="those two as ADDRESS[:PORT]")
    flag("standalone", **switch, help="use this host alone, as without --nnodes or --hosts")
    flag("module", "-m", **switch, help="the script is a module's name")
    flag("no-python", **switch, help="the script is a program to execute")
    flag("max-restarts", type=int, default=0, help="how often to start a failed job again")
    flag("shutdown-timeout", type=float, default=30, help="seconds from Ctrl-C to killing")
    flag("rdzv-id", default="none", help="the value of TORCHELASTIC_RUN_ID")
    flag("role", default="default", help="the value of ROLE_NAME")
    for hint in ("rdzv-backend", "rdzv-conf", "monitor-interval", "start-method", "local-addr"):
        flag(hint, help="no effect, as MPI starts and joins the ranks")
    for name, default in _UNSUPPORTED.items():
        short = [f"-{name[0]}"] if name in ("redirects", "tee") else []
        flag(name, *short, default=default, help=argparse.SUPPRESS)
    if is_legacy:
        flag("use-env", **switch, help="never pass --local-rank to the script")
    parser.add_argument("script", nargs=argparse.REMAINDER, help="followed by its own arguments")
    return parser


def _ranks_per_host(parser: _Parser, text: str) -> int:
    if text in ("gpu", "auto") and sf.cuda.is_available():
        return sf.cuda.device_count()
    if text in ("cpu", "auto"):
        return _launch.usable_cores()
    if text == "gpu":
        parser.error("--nproc-per-node gpu needs a GPU, and there is none")
    if not (re.fullmatch("[0-9]{1,9}", text) and 1 <= int(text) <= _MOST_RANKS_ON_A_HOST):
        parser.error(
            f"--nproc-per-node must be in [1, {_MOST_RANKS_ON_A_HOST}], or cpu, gpu or auto, "
            f"got {text!r}"
        )
    return int(text)


def _hosts(parser: _Parser, options: argparse.Namespace) -> list[tuple[str, int]]:
    if options.hostfile is not None:
        if options.hosts is not None:
            parser.error("give --hosts or --hostfile, not both")
        try:
            with open(options.hostfile, errors="replace") as file:
                lines = [line.partition("#")[0].strip() for line in file.read(2**20).splitlines()]
        except OSError as error:
            parser.error(f"cannot open --hostfile {options.hostfile!r}: {error.strerror}")
        entries = list(filter(None, lines)) or [""]
    else:
        entries = [] if options.hosts is None else options.hosts.split(",")
    hosts = []
    for entry in entries:
        match = _HOST.fullmatch(entry.strip())
        count = int(match[2] or match[3] or options.nproc_per_node) if match else 0
        if match is None or not 1 <= count <= _MOST_RANKS_ON_A_HOST:
            parser.error(f"a host must be given as NAME or NAME:RANKS, got {entry!r}")
        hosts.append((match[1], count))
    return hosts


def _settle_nodes(parser: _Parser, options: argparse.Namespace) -> None:
    text = options.nnodes or str(len(options.hosts) or 1)
    match = re.fullmatch(r"([1-9][0-9]{0,4})(:\1)?", text)
    if match is None:
        parser.error(
            f"--nnodes must be one positive number, as a job's size is fixed, got {text!r}"
        )
    count = options.nnodes = int(match[1])
    if options.hosts and count != len(options.hosts):
        parser.error(f"--nnodes must be {len(options.hosts)}, the number of hosts, got {count}")
    if options.standalone and count > 1:
        parser.error(f"--standalone is for one host, got {count}")
    nodes = 1 if options.hosts else count
    if options.node_rank is None:
        from_slurm = os.environ.get("SLURM_NODEID", "") if nodes > 1 else ""
        if (
            nodes > 1
            and not from_slurm.isdecimal()
            and options.rdzv_backend not in (None, "static")
        ):
            parser.error(f"--node-rank must be given, as a number in [0, {nodes}) for each host")
        options.node_rank = int(from_slurm) if from_slurm.isdecimal() else 0
    if not 0 <= options.node_rank < nodes:
        parser.error(f"--node-rank must be in [0, {nodes}), got {options.node_rank}")
    address, _, port = options.rdzv_endpoint.partition(":")
    if port and not re.fullmatch("[0-9]{1,5}", port):
        parser.error(f"--rdzv-endpoint must be ADDRESS[:PORT], got {options.rdzv_endpoint!r}")
    first = options.hosts[0][0] if options.hosts else "127.0.0.1"
    options.master_addr = options.master_addr or address or first
    if options.master_port is None:
        options.master_port = int(port or 0) or 29500
    if not 0 <= options.master_port < 2**16:
        parser.error(f"--master-port must be in [0, 65536), got {options.master_port}")
    if nodes > 1 and not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]*", options.master_addr):
        parser.error(f"--master-addr must be a host's name or address, got {options.master_addr!r}")
    if nodes > 1 and (options.max_restarts or not options.master_port):
        parser.error("--nnodes without --hosts needs a --master-port, and no --max-restarts")


def _check_script(parser: _Parser, options: argparse.Namespace) -> None:
    words = options.script = options.script[options.script[:1] == ["--"] :]
    if not words:
        parser.error("a script must be given, as in: --nproc-per-node 2 train.py")
    if options.no_python:
        if options.module or options.framework:
            parser.error("--no-python cannot go with --module or --as")
        if shutil.which(words[0]) is None:
            parser.error(f"cannot find the program {words[0]!r}")
    elif not options.module:
        try:
            open(words[0], "rb").close()
        except OSError as error:
            parser.error(f"cannot open script {words[0]!r}: {error.strerror}")


def parse(program: str, words: list[str] | None, is_legacy: bool) -> argparse.Namespace:
    """The options, checked. A mistake exits with status 2."""
    parser = _parser(program, is_legacy)
    parser.allow_abbrev = False
    options = parser.parse_args(words)
    for name, default in _UNSUPPORTED.items():
        if getattr(options, name.replace("-", "_")) != default:
            parser.error(f"Surefoot lacks --{name}; every rank's output comes to this command's")
    if options.max_restarts < 0 or not options.shutdown_timeout >= 0:
        parser.error("--max-restarts and --shutdown-timeout must not be negative")
    options.nproc_per_node = _ranks_per_host(parser, options.nproc_per_node)
    options.hosts = _hosts(parser, options)
    _settle_nodes(parser, options)
    _check_script(parser, options)
    options.passes_local_rank = is_legacy and not options.use_env
    return options
