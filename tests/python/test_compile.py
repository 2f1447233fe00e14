"""`lanewise.compile`, `lanewise.load`, and what importing the package costs."""

import sys

import numpy as np
import pytest

import lanewise

STORE = "__global__ void store(int* out) { *out = VALUE; }"


def stored(module):
    out = np.zeros(1, np.int32)
    module.store[1, 1](out)
    return out[0]


def test_importing_the_package_loads_nothing_else(project):
    script = "import sys; old = {*sys.modules}; import lanewise; print({*sys.modules} - old)"
    assert project.run(sys.executable, "-c", script).stdout == "{'lanewise'}\n"


def test_every_public_name_is_there():
    assert all(getattr(lanewise, name) for name in lanewise.__all__)
    ptx = ".version 8.0\n.target sm_75\n.address_size 64\n.entry k() { ret; }"
    assert list(lanewise.parse_ptx(ptx).functions) == ["k"]


def test_options_and_headers():
    assert stored(lanewise.compile(STORE, "-DVALUE=3")) == 3
    headers = {"deep/value.h": "#define VALUE 4"}
    assert stored(lanewise.compile(f"#include <deep/value.h>\n{STORE}", headers=headers)) == 4
    with pytest.raises(lanewise.LanewiseError, match="unknown option `-frob`"):
        lanewise.compile(STORE, ["-frob"])
    with pytest.raises(lanewise.CompileError, match="cannot be given the name"):
        lanewise.compile(STORE, headers={"/b.h": ""})


def test_a_file_is_compiled_again_when_its_header_changes(tmp_path):
    folder = tmp_path / "é, b"
    folder.mkdir()
    (folder / "k ü.cu").write_text(f'\ufeff#include "value.h"\r\n{STORE}', encoding="utf-8")
    for value in 5, 6:
        (folder / "value.h").write_text(f"#define VALUE {value}")
        assert stored(lanewise.compile(folder / "k ü.cu")) == value
    with pytest.raises(TypeError, match=r"pathlib\.Path"):
        lanewise.compile("k.cu")


def test_templates_are_made_on_request():
    source = "template <class T, int N> __global__ void put(T* out) { *out = N; }"
    module, out = (
        lanewise.compile(source, instantiate="put<unsigned  char, 3 + 4>"),
        np.zeros(1, "u1"),
    )
    module["put<unsigned  char, 3 + 4>"][1, 1](out)
    assert (out[0], module.kernels) == (7, ["put<unsigned char, 7>"])
    assert "__lanewise_name" not in module.ptx


def test_errors_and_warnings_name_their_place():
    with pytest.raises(lanewise.CompileError, match=r"^kernel\.cu:1:42: error: .*'VALUE'") as error:
        lanewise.compile(STORE)
    assert str(error.value).count("error:") == 1
    with pytest.raises(lanewise.CompileError, match=r"undefined device symbol `f\(\)`"):
        lanewise.compile("__device__ void f(); __global__ void k() { f(); }")
    with pytest.warns(UserWarning, match=r"kernel\.cu:1:\d+: warning: implicit conversion"):
        lanewise.compile(STORE, "-DVALUE=1.5")


def test_unusual_parameters():
    module = lanewise.compile("""
        struct Opaque;
        union Word { int i; float f; };
        namespace { __global__ void k(Opaque*, Word word, const int& größe, char* text) {
          *text = word.i + größe;
        } }
        template <class... T> __global__ void sum(int* out, T... all) { *out = (all + ...); }
        template __global__ void sum(int*, int, short);
    """)
    text, out = bytearray(1), np.zeros(1, np.int32)
    module.k[1, 1](None, np.int32(60), np.array(5, np.int32), text)
    module.sum[1, 1](out, 1, 2)
    assert (text, out[0]) == (b"A", 3) and "const int& größe" in repr(module.k)


def test_a_fatbin_loads(project):
    project.cc("-fatbin", "-DVALUE=9", project.write("a.cu", STORE))
    assert stored(lanewise.load(project / "a.fatbin")) == 9


def test_machine_code_is_shown_and_loads(project):
    project.cc("-cubin", "-arch=sm_90", "-DVALUE=0x1234", project.write("a.cu", STORE))
    for module in lanewise.compile(STORE, "-DVALUE=0x1234"), lanewise.load(project / "a.cubin"):
        assert "STG" in module.sass and "0x1234" in module.sass
        assert stored(module) == 0x1234


def test_no_temporary_path_is_left_in_the_code():
    source = '#include "a.h"\n__global__ void k(int n) { assert(n); f(n); }'
    header = "__device__ void f(int n) { printf(__FILE__); }"
    ptx = lanewise.compile("#include <cassert>\n" + source, headers={"a.h": header}).ptx
    assert '"a.h"' in ptx and "{97, 46, 104" in ptx  # `__FILE__` is spelt in bytes
    assert f"{{{', '.join(map(str, b'kernel.cu'))}" in ptx
