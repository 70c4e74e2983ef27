"""The installer behind ./run, in a project of its own, with the real pip and indexes that are local folders."""

import ast
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
INSTALLER = (ROOT / "tools/install").read_text()


def write_program(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def publish(index, name, version, script=None):
    (index / name).mkdir(parents=True)
    file, info = f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    (index / name / "index.html").write_text(f'<a href="{file}">{file}</a>')
    with zipfile.ZipFile(index / name / file, "w") as wheel:
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
        if script:
            entry = zipfile.ZipInfo(f"{name}-{version}.data/scripts/{name}")
            entry.external_attr = 0o100755 << 16
            wheel.writestr(entry, f"#!/bin/sh\n{script}\n")


class Project:
    """Its uv only records the index that it was given. A real install is the first step of .ci/run."""

    def __init__(self, folder):
        self.folder, self.venv, self.cpu_index = folder, folder / ".venv", folder / "cpu"
        self.mirror = (folder / "mirror").as_uri()
        write_program(folder / "tools/install", "").write_text(
            re.sub("(?m)^CPU_INDEX=.*", f"CPU_INDEX={self.cpu_index.as_uri()}", INSTALLER)
        )
        (folder / "pyproject.toml").touch()
        (folder / "requirements.lock").write_text("torch==2.0.0\n")
        publish(folder / "mirror", "uv", re.search("UV=uv==(.*)", INSTALLER)[1], 'echo "$UV_DEFAULT_INDEX" >uv-index')
        self.program("nvidia-smi", "exit 9")

    def program(self, name, body):
        return write_program(self.folder / "programs" / name, body)

    def install(self, extra="demo", **variables):
        path = f"{self.folder / 'programs'}:/usr/bin:/bin"
        settings = {"PATH": path, "PYTHON": sys.executable, "PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": self.mirror}
        command = [self.folder / "tools/install", extra]
        done = subprocess.run(command, env=settings | variables, capture_output=True, text=True)
        return done.returncode, done.stderr

    def torch_builds(self):
        return [path.name for path in self.venv.glob("lib/*/site-packages/torch-*")]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a CUDA build of torch by default")
def test_it_replaces_a_broken_environment_and_says_whenever_it_takes_the_large_torch(project):
    write_program(project.venv / "python", "exit 1")
    (project.venv / "made-in").write_text(str(project.folder))
    status, said = project.install()
    assert (status, project.torch_builds()) == (0, [])
    assert re.search("cannot be reached.* 3 GB", said)
    assert (project.folder / "uv-index").read_text().strip() == project.mirror
    assert project.install() == (0, "")

    publish(project.cpu_index, "torch", "2.0.0+cpu")
    project.program("nvidia-smi", "echo GPU 0")
    status, said = project.install("dev")
    assert (status, project.torch_builds()) == (0, [])
    assert re.search("NVIDIA GPU.* 3 GB", said)

    project.program("nvidia-smi", "exit 9")
    status, said = project.install("text")
    assert (status, project.torch_builds()) == (0, ["torch-2.0.0+cpu.dist-info"])
    assert "GB" not in said

    other = project.program("other", 'if [ "$1" = -c ]; then echo /opt/other 3 13; else exit 1; fi')
    status, said = project.install(PYTHON=str(other))
    assert (status, project.venv.exists()) == (1, False)
    assert f"{other} cannot make an environment" in said


@pytest.mark.parametrize("version", [(3, 10), (3, 15)])
def test_a_python_without_wheels_is_refused_before_anything_is_made(project, version):
    pretend = f"import sys; sys.version_info = {version}; exec(sys.argv[2])"
    python = project.program("python", f'exec {sys.executable} -c "{pretend}" "$@"')
    status, said = project.install(PYTHON=str(python))
    assert (status, project.venv.exists()) == (1, False)
    assert f"PYTHON is {python}, which is not CPython 3.11 to 3.14" in said


@pytest.mark.parametrize(
    ("system", "libc"),
    [
        ("Darwin x86_64", "exit 1"),
        ("MINGW64_NT x86_64", "exit 1"),
        ("Linux x86_64", "exit 1"),
        ("Linux x86_64", "echo glibc 2.17"),
    ],
)
def test_a_system_without_wheels_is_refused_before_anything_is_made(project, system, libc):
    project.program("uname", f"echo {system}")
    project.program("getconf", libc)
    status, said = project.install()
    assert (status, project.venv.exists()) == (1, False)
    assert "glibc 2.28 or later" in said


def test_an_environment_that_the_user_made_is_never_deleted(project):
    write_program(project.venv / "precious", "")
    status, said = project.install()
    assert (status, (project.venv / "precious").exists()) == (1, True)
    assert "./run did not make it" in said


def test_every_library_that_the_source_imports_is_declared():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    extras = settings["project"]["optional-dependencies"]
    lists = [settings["project"]["dependencies"], *(extras[name] for name in extras if name != "dev")]
    declared = {canonicalize_name(Requirement(line).name) for lines in lists for line in lines}
    imported = {"psycopg"}  # SQLAlchemy loads it by name
    for package in settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        for node in (node for file in (ROOT / package).rglob("*.py") for node in ast.walk(ast.parse(file.read_text()))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module]
                imported |= {name.partition(".")[0] for name in names}
    providers = packages_distributions()
    libraries = {name for name in imported & set(providers) if not name.startswith("zsl")}
    undeclared = {name for name in libraries if declared.isdisjoint(map(canonicalize_name, providers[name]))}
    assert undeclared == {"sklearn"}  # only scikit-learn itself calls the method that imports it
