"""What users made with an earlier release still opens, links and runs.

Each release has a folder: sources, and in `built.tar.xz` what that release made of them when it
was installed under /opt. Never build these again. If a test fails, write a migration.

    cc -c main.cu; cc -dc square.cu caller.cu; cc -lib caller.o -o libcaller.a
    cc main.o square.o libcaller.a -lcuda -o shared      and with -cudart static, as `static`
    cc -cubin -arch=sm_90 -lineinfo triple.cu; cc -fatbin -arch=sm_90 --sass triple.cu
    dump --editable triple.cubin > triple.sass

`profile/` is a recording of `shared triple.cubin`, and `profile.json` its report. `lib/` has the
generated libraries, which stay on a user's disk when the package is upgraded.
"""

import json
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from lanewise.api import installation, library, table
from lanewise.binary import cubin_reader
from lanewise.tools.profile import formats, measures

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/built.tar.xz"))
PRINTED = "device 4000\ntotal 4321\nlinked 3110\n"


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stored(request, project):
    with tarfile.open(request.param / "built.tar.xz") as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(project.folder)
    for source in request.param.glob("*.cu"):
        shutil.copy(source, project.folder)
    return project


@pytest.mark.parametrize("rebuilt", [None, "square.cu", "caller.cu"])
def test_objects_and_archives_link_alone_and_with_new_code(stored, rebuilt):
    newer = [Path(rebuilt).with_suffix(".o").name] if rebuilt == "caller.cu" else []
    if rebuilt:
        stored.cc("-dc", rebuilt)
    stored.cc("main.o", "square.o", *newer, "-L.", "-lcaller", "-lcuda")
    assert stored.run("./a.out").stdout == PRINTED


@pytest.mark.parametrize("program", ["./shared", "./static"])
def test_executables_run_and_load_machine_code(stored, program):
    stored.lanewise("as", "triple.sass", "-o", "assembled.cubin")
    images = "triple.cubin", "triple.fatbin", "assembled.cubin"
    done = stored.lanewise("run", program, "--", *images)
    assert done.stdout == PRINTED + "tripled 12\ntripled 36\ntripled 108\n"


def test_sass_text_assembles_to_the_same_cubin(stored):
    stored.lanewise("as", "triple.sass", "-o", "assembled.cubin")
    old, new = (
        cubin_reader.read((stored / name).read_bytes())
        for name in ("triple.cubin", "assembled.cubin")
    )
    new.functions[0].attributes = []  # the assembler lists the exits, which the back end did not
    assert new == old


def test_binaries_are_dumped(stored):
    ptx = stored.lanewise("dump", "-ptx", "main.o", "square.o", "libcaller.a", "shared").stdout
    assert all(name in ptx for name in ("_Z5weighPKi", "_Z6squarei", "_Z11add_squaresi"))
    done = stored.lanewise("dump", "-sass", "--hazards", "triple.cubin", "triple.fatbin")
    assert done.stdout.count("IMAD R0, R0, 0x3, RZ") == 2 and not done.stderr
    assert 'triple.cu", line 2' in done.stdout


def test_a_recorded_profile_gives_the_same_counts(stored):
    def counts(report):
        return {
            (kernel["symbol"], kernel["launches"], line["line"]): line["counts"]
            for kernel in report["kernels"]
            for line in kernel["lines"]
        }

    saved = json.loads((stored / "profile.json").read_text())
    again = formats.as_json(measures.read_profiles(str(stored / "profile")))
    assert set(saved["kernels"][0]) <= set(again["kernels"][0])
    assert counts(again).keys() == counts(saved).keys()
    for place, figures in counts(saved).items():
        assert figures.items() <= counts(again)[place].items()


def test_old_libraries_reach_the_upgraded_package(stored):
    script = """if True:
        import ctypes
        runtime, driver = ctypes.CDLL("lib/libcudart.so.13"), ctypes.CDLL("lib/libcuda.so.1")
        memory = ctypes.c_void_p()
        print(runtime.cudaMalloc(ctypes.byref(memory), 16), driver.cuMemFree_v2(memory))"""
    assert stored.run(sys.executable, "-c", script).stdout == "0 0\n"


def test_no_exported_function_has_gone(stored):
    from elftools.elf.elffile import ELFFile

    current = {symbol for api in table.APIS for symbol in table.symbols(api)}
    for path in (stored / "lib").iterdir():
        with path.open("rb") as file:
            symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
            exported = {symbol.name for symbol in symbols if symbol["st_value"]}
        assert exported - current == {library.MARKER}


def test_an_upgrade_in_place_keeps_the_folder_that_executables_name(monkeypatch):
    monkeypatch.setattr(sys, "prefix", "/opt/venv")
    monkeypatch.setattr(installation, "PACKAGE_PARENT", "/opt/venv/site-packages")
    monkeypatch.setenv("LANEWISE_HOME", "/opt/home")
    assert installation.root() == "/opt/home/dfbb26495f19"
