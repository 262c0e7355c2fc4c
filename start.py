"""Install tokenlab into .venv beside this file, if it is not there yet, and run it.

python start.py              open the course
python start.py test         run the tests; further arguments go to pytest
python start.py refresh 03   run lessons and save their outputs (all, with no number)
                             With --record, make their recordings again too
python start.py translate zh   list what needs translating
python start.py fetch        or any other tokenlab command
"""

import hashlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PYTHON = HOME / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
FOR_MAINTAINERS = {
    "test": ["pytest", "-n", "2", "--dist", "loadfile"],
    "refresh": ["tests.notebooks.refresh"],
    "translate": ["tests.notebooks.translate"],
}
# What a failed install prints, and what to do about it. The first match counts: pip also
# reports "No matching distribution" when it could not ask at all, so that comes last.
ADVICE = {
    r"No space left|not enough space|Disk quota exceeded": (
        "The disk is full. Free about 1 GB, here and in the folder for temporary files."
    ),
    r"WinError 206|Long Path support|File ?name too long": (
        "A path is too long. Move this folder to a short path, such as C:\\tokenlab."
    ),
    r"WinError 32\b": "A file in .venv is in use. Close the course and other Python programs.",
    r"Permission denied|Access is denied|WinError 5\b|Read-only file|Operation not permitted": (
        "Something may not be written. Move this folder to a place of your own, and delete .venv."
    ),
    r"ensurepip|No module named '?(venv|pip)\b": (
        "This Python cannot make an environment with pip. On Debian and Ubuntu, install the "
        "package python3-venv. Delete .venv, if it is there."
    ),
    r"Failed building wheel|metadata-generation-failed|Rust compiler|Visual C\+\+|build wheel": (
        "A package has no ready-made wheel for this Python on this computer, and building it "
        "failed. Delete .venv and use a 64-bit Python that is not the very newest, or use conda "
        "with environment.yml, or install the compiler that is named above."
    ),
    r"SOCKS support|proxy scheme|Proxy URL had": (
        "pip cannot use this kind of proxy. Unset all_proxy, and set https_proxy to your proxy's "
        "HTTP address, such as http://127.0.0.1:7890."
    ),
    r"CERTIFICATE_VERIFY_FAILED|certificate verif|CA certificate bundle": (
        "The network's certificate is not trusted. Sign in to the network, or set PIP_CERT to "
        "your organization's certificate file."
    ),
    r"ProxyError|connect to proxy": "The proxy does not answer. Check https_proxy, or unset it.",
    r"connection broken|Connection\w*Error|timed out|IncompleteRead|HTTP error|DO NOT MATCH": (
        "The packages could not be downloaded. Check the network, set https_proxy if it needs a "
        "proxy, or set PIP_INDEX_URL to a mirror near you."
    ),
    r"No matching distribution|ResolutionImpossible|requires a different Python": (
        "pip finds no version of a package that fits this Python on this computer. Delete .venv "
        "and try another Python, or use conda with environment.yml. If pip is set to use a "
        "mirror, that may lack the package."
    ),
}


def advice_for(output: str) -> str:
    fitting = (advice for signs, advice in ADVICE.items() if re.search(signs, output))
    return next(fitting, "The lines above say why. If they do not help, delete .venv.")


def run(*command: "str | Path", live: bool = False) -> None:
    """Show what the command prints, and stop with advice if it fails.

    With `live`, only errors pass through us, so that pip keeps its progress bars.
    """
    streams = (None, subprocess.PIPE) if live else (subprocess.PIPE, subprocess.STDOUT)
    # In a pipe, Windows cannot write every folder's name, and pip would fail at each line.
    variables = {"PYTHONIOENCODING": ":backslashreplace"} | dict(os.environ)
    said = b""
    try:
        with subprocess.Popen(
            command, cwd=ROOT, env=variables, stdout=streams[0], stderr=streams[1]
        ) as child:
            for line in child.stderr or child.stdout or ():
                sys.stderr.buffer.write(line)
                sys.stderr.flush()
                said += line
        if child.returncode == 0:
            return
        output = said.decode(errors="replace")
    except OSError as error:
        output = str(error)
        print(output, file=sys.stderr)
    sys.exit(f"Installing failed. {advice_for(output)} Then run this again.")


def install(with_tests: bool) -> None:
    """Do nothing if this was done before, so that the course starts without a network."""
    recipe = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    digest = hashlib.sha256(recipe + os.fsencode(ROOT)).hexdigest()[:16]
    stamp = HOME / f"installed-{digest}-{'tests' if with_tests else 'course'}"
    if PYTHON.exists() and (stamp.exists() or (HOME / f"installed-{digest}-tests").exists()):
        return
    print("Installing into .venv. This takes a few minutes, once.", flush=True)
    # Saved outputs are compared, so tests use the versions that they were saved with.
    what = [".[test,live]", "--constraint", "constraints.txt"] if with_tests else ["."]
    run(sys.executable, "-m", "venv", HOME)
    # An older wheel is better than a newer source package, which may need a compiler.
    run(PYTHON, "-m", "pip", "install", "--prefer-binary", "--editable", *what, live=True)
    # This file holds our folder's path in UTF-8, which Python before 3.13 may read in the system's
    # old encoding. A relative path is plain ASCII, whatever the folders above are called.
    for pointer in HOME.glob("Lib/site-packages/_*tokenlab.pth"):  # as Windows lays it out
        pointer.write_bytes(b"../../..")
    stamp.touch()


def main(arguments: "list[str]") -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"tokenlab needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    if not arguments or arguments[0].startswith("-") and arguments[0] not in ("-h", "--help"):
        arguments = ["lab", *arguments]
    tool = FOR_MAINTAINERS.get(arguments[0])
    install(with_tests=tool is not None or "--live" in arguments)  # the tests need JupyterLite too
    # -P keeps the working folder, which may hold learners' files, out of the import path.
    words = ["-m", *tool, *arguments[1:]] if tool else ["-P", "-m", "tokenlab", *arguments]
    command = [str(PYTHON), *words]
    child = subprocess.Popen(command, cwd=ROOT if tool else None)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the child's to handle
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    return child.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
