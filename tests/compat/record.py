"""Record a release from git: `PYTHONPATH=tests python -m compat.record NAME COMMIT`."""

import argparse
import io
import os
import re
import socket
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from compat.release import Release, workspace

CHECKOUT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```(python|sh|yaml)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def git(*words):
    return subprocess.run(["git", *words], cwd=CHECKOUT, check=True, stdout=subprocess.PIPE).stdout


def install(source, target):
    """Install the release without its dependencies, unless an earlier recording has."""
    if not target.exists():
        options = "--quiet", "--no-deps", "--no-build-isolation", "--target", target
        subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)


def manual(source):
    """Return every code block of the release's manual, marked with the name of its page."""
    return "\n".join(
        f"```{language} {page.name}\n{code}```\n"
        for page in [source / "README.md", *sorted(source.glob("docs/*.md"))]
        if page.name != "adding-a-game.md"  # it is about Sparring's own source
        for language, code in BLOCK.findall(page.read_text(encoding="utf-8"))
    )


def pack(archive_path):
    """Archive the current folder without owners or dates. Refuse files that name this machine."""
    places = [re.escape(f"{path}/") for path in (CHECKOUT, sys.prefix, Path.home())]
    private = re.compile("|".join([*places, f'"{re.escape(socket.gethostname())}"']).encode())
    files = [path for path in Path().rglob("*") if path.is_file()]
    files = [path for path in files if "__pycache__" not in path.parts]
    if leaks := [str(path) for path in files if private.search(path.read_bytes())]:
        sys.exit(f"These files name this machine or its folders: {', '.join(leaks)}")
    with tarfile.open(archive_path, "w:xz") as archive:
        for path in sorted(files):
            entry = tarfile.TarInfo(str(path))
            entry.size, entry.mode = path.stat().st_size, path.stat().st_mode
            archive.addfile(entry, io.BytesIO(path.read_bytes()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="the release's version, such as 0.1")
    parser.add_argument("commit")
    arguments = parser.parse_args()
    release, commit = Release(arguments.name), git("rev-parse", arguments.commit).decode().strip()
    installed = CHECKOUT / "build/releases" / commit
    release.manual.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as source:
        with tarfile.open(fileobj=io.BytesIO(git("archive", commit))) as tree:
            tree.extractall(source, filter="data")
        install(source, installed)
        release.manual.write_text(manual(Path(source)), encoding="utf-8")

    # The release comes before the checkout's editable install, here and in Ray's workers.
    variables = os.environ | {"PYTHONPATH": f"{installed}{os.pathsep}{CHECKOUT / 'tests'}"}
    with workspace():
        release.write_modules(".")
        subprocess.run(
            [sys.executable, "-m", "compat.scenario", installed], env=variables, check=True
        )
        pack(release.archive)
    subprocess.run([sys.executable, "-m", "compat.surface"], env=variables, check=True)


if __name__ == "__main__":
    main()
