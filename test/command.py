"""Runs the command line as users do."""

import subprocess
import sys

COMMAND = sys.executable, "-m", "splat_slam"


def splat_slam(*arguments, status=0):
    result = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result


def refusal(*arguments, status=1):
    (line,) = splat_slam(*arguments, status=status).stderr.splitlines()
    return line


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
