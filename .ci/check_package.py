"""Checks what an sdist and its wheel hold, and runs the wheel's demo in an environment of its own."""

import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path, PurePosixPath

LIMIT_MB = 200
SDIST_FOLDERS = {"benchmarks", "cpp", "docs", "examples", "python", "tests"}
SDIST_FILES = {".gitignore", "CMakeLists.txt", "Makefile", "PKG-INFO", "pyproject.toml"}


def check_sdist(sdist: Path) -> None:
    with tarfile.open(sdist) as archive:
        paths = [PurePosixPath(*PurePosixPath(name).parts[1:]) for name in archive.getnames()]
    for path in paths:
        expected = path.parts[0] in SDIST_FOLDERS or str(path) in SDIST_FILES or path.match("*.md")
        if not expected or path.suffix in (".so", ".pyc"):
            sys.exit(f"{sdist.name} should not hold {path}")


def check_wheel(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name and not name.endswith("/")}
    stubs = {name.split(".")[0] + ".pyi" for name in names if name.endswith(".so")}
    if missing := {"fastnn/py.typed", "fastnn/backend/_baseline.pyi", *stubs} - names:
        sys.exit(f"{wheel.name} lacks {', '.join(sorted(missing))}")
    for name in names:
        if not name.startswith("fastnn/") or not name.endswith((".py", ".pyi", ".so", "py.typed")):
            sys.exit(f"{wheel.name} should not hold {name}")


def check_installation(wheel: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for command in (
            [sys.executable, "-m", "venv", folder],
            [f"{folder}/bin/python", "-I", "-m", "pip", "install", "--quiet", wheel],
            [f"{folder}/bin/python", "-I", f"{folder}/bin/fastnn", "demo"],
        ):
            subprocess.run(command, cwd=folder, check=True)
        megabytes = sum(path.lstat().st_size for path in Path(folder).rglob("*")) / 1e6
    print(f"The wheel takes {wheel.stat().st_size / 1e6:.1f} MB, and its environment {megabytes:.0f} MB")
    if megabytes >= LIMIT_MB:
        sys.exit(f"The environment must stay under {LIMIT_MB} MB")


if __name__ == "__main__":
    sdist, wheel = (Path(name).resolve() for name in sys.argv[1:])
    check_sdist(sdist)
    check_wheel(wheel)
    check_installation(wheel)
