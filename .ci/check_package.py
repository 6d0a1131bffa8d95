"""Install the last commit as a user would, and use it, in fresh environments outside the checkout.

The package alone and each extra alone are tried at their floors and at the newest versions.
Arguments choose among the extras, and `none` stands for the package alone.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("PYTHONPATH", "TRADEBRIEF_CONFIG")
}
if sys.platform == "darwin":  # faiss and torch each bring an OpenMP runtime: see docs/install.md.
    ENVIRONMENT |= {"KMP_DUPLICATE_LIB_OK": "TRUE", "OMP_NUM_THREADS": "1"}
WITH_TORCH = {"embeddings", "dev"}


def run(*words, cwd):
    """Run a command, and show its output only if it fails."""
    done = subprocess.run(
        words, cwd=cwd, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        print(done.stdout, file=sys.stderr, flush=True)
    done.check_returncode()


class Installer:
    def __init__(self, scratch):
        self.scratch, self.source = scratch, scratch / "source"
        self.pip, self.uv = scratch / "tools/bin/pip", scratch / "tools/bin/uv"
        run(sys.executable, "-m", "venv", "tools", cwd=scratch)
        run(self.pip, "install", "uv", cwd=scratch)
        run("git", "clone", REPOSITORY, self.source, cwd=scratch)
        run(self.uv, "build", "--wheel", "--out-dir", "dist", self.source, cwd=scratch)
        [self.wheel] = scratch.glob("dist/*.whl")
        self.project = tomllib.loads((self.source / "pyproject.toml").read_text())["project"]
        self.extras = self.project["optional-dependencies"]

    def requirements(self, extra):
        """An extra's own requirements, and those of the extras that it includes."""
        for line in self.extras[extra]:
            if line.startswith("tradebrief["):
                for included in line.removeprefix("tradebrief[").removesuffix("]").split(","):
                    yield from self.requirements(included)
            else:
                yield line

    def floors(self, extra):
        """Arguments that take each floor exactly, and the lowest that fits of all else we list.

        Another package may need more than our floor, as an SDK may need a later pydantic.
        """
        core = self.project["dependencies"]
        own, rest = core, []
        if extra != "none":
            own, rest = self.extras[extra], [*core, *self.requirements(extra)]
        exact = [line.replace(">=", "==") for line in own if ">=" in line]
        return ["--resolution", "lowest-direct", *exact, *rest]

    def torch(self, python):
        """A CPU build as a file, which leaves the resolver no way to choose a CUDA one."""
        folder = self.scratch / f"torch-{python}"
        if not folder.exists():
            download = ["download", "--python-version", python, "--dest", folder]
            run("sh", ".ci/cpu-torch", self.pip, *download, cwd=self.source)
        return next(folder.glob("torch-*.whl"))

    def check(self, extra, way):
        """`way` is `floors` or `newest` for the wheel, or `git` for the repository's URL."""
        python = "{}.{}".format(*sys.version_info)
        wanted = [self.wheel if extra == "none" else f"{self.wheel}[{extra}]"]
        if way == "git":
            wanted = [f"git+{REPOSITORY.as_uri()}"]
        if way == "floors":  # Old releases have no wheels for a new Python.
            python = self.project["requires-python"].removeprefix(">=")
            wanted += self.floors(extra)
        if extra in WITH_TORCH:
            wanted.append(self.torch(python))
        folder = self.scratch / f"{extra}-{way}"
        folder.mkdir()
        try:
            run(self.uv, "venv", "--python", python, cwd=folder)
            run(self.uv, "pip", "install", "--python", ".venv", *wanted, cwd=folder)
            run(folder / ".venv/bin/python", self.source / ".ci/use_extra.py", extra, cwd=folder)
        except subprocess.CalledProcessError:
            return False
        finally:
            shutil.rmtree(folder)
        return True


def main(chosen):
    with tempfile.TemporaryDirectory() as scratch:
        installer = Installer(Path(scratch))
        known = ["none", *installer.extras]
        if unknown := set(chosen) - set(known):
            return f"{min(unknown)} is no extra; choose from {', '.join(known)}"
        failures = 0
        for extra in chosen or known:
            for way in ("floors", "newest", "git") if extra == "none" else ("floors", "newest"):
                passed = installer.check(extra, way)
                print(f"{extra}, {way}: {'passed' if passed else 'FAILED'}", flush=True)
                failures += not passed
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
