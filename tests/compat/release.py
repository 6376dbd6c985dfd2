"""A release's recording, and the one folder in which it is made and resumed."""

import contextlib
import functools
import json
import re
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path

import filelock

RELEASES = Path(__file__).parent / "releases"
# Stored files name users' code and MLflow's artifacts by absolute path. So that they can be resumed
# byte for byte as they were written, that path is the same on every machine.
WORKSPACE = Path("/tmp/sparring-compat")
FACTS = "facts.json"


@dataclass(frozen=True)
class Release:
    name: str

    @property
    def archive(self):
        return RELEASES / self.name / "recording.tar.xz"

    @property
    def manual(self):
        return RELEASES / self.name / "manual.txt"

    @functools.cached_property
    def facts(self):
        """The arguments with which the release wrote its files, and what it read in them."""
        with tarfile.open(self.archive) as archive:
            return json.load(archive.extractfile(FACTS))

    def blocks(self, language):
        """Return the manual's code blocks in this language, each with the name of its page."""
        text = self.manual.read_text(encoding="utf-8")
        return re.findall(rf"^```{language} (\S+)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)

    def write_modules(self, folder):
        """Write the manual's blocks that begin with a file name, such as `# nim.py`."""
        for _, code in self.blocks("python"):
            if name := module_name(code):
                Path(folder, name).write_text(code, encoding="utf-8")

    def unpack(self, folder):
        with tarfile.open(self.archive) as archive:
            archive.extractall(folder, filter="data")


def module_name(code):
    """Return the file name with which a block of the manual begins, if it has one."""
    return (found := re.match(r"# (\w+\.py)\n", code)) and found[1]


@contextlib.contextmanager
def workspace():
    """Make WORKSPACE the empty current folder. Another process that wants it waits its turn."""
    with filelock.FileLock(WORKSPACE.with_suffix(".lock"), mode=0o666):
        shutil.rmtree(WORKSPACE, ignore_errors=True)
        WORKSPACE.mkdir(mode=0o700)
        try:
            with contextlib.chdir(WORKSPACE):
                yield
        finally:
            shutil.rmtree(WORKSPACE)
