"""Run every benchmark, or the named ones, each in a process of its own.

python Testing/benchmarks [NAME...]
"""

import os
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent


def main():
    known = sorted(path.stem for path in FOLDER.glob("[!_]*.py"))
    names = sys.argv[1:] or known
    if unknown := set(names) - set(known):
        sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}.")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, FOLDER.parents[:2]))}
    failed = []
    for name in names:
        print(f"\n== {name}", flush=True)
        if subprocess.run([sys.executable, "-P", FOLDER / f"{name}.py"], env=environment).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


main()
