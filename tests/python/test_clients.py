"""Other people's packages, unmodified."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import lanewise

pytestmark = pytest.mark.clients
CLIENTS = Path(__file__).with_name("clients")


@pytest.mark.parametrize("renderer", ["CUDA", "PTX", "NVCC"])
def test_tinygrad(project, renderer):
    settings = {"DEV": f"CUDA:{renderer}", "CACHELEVEL": "0"}
    script = str(CLIENTS / "tinygrad_work.py")
    lines = project.lanewise("run", "--", sys.executable, script, env=settings).stdout.splitlines()
    assert lines == [f"{x} agrees" for x in ("product", "convolution", "training", "weights")]


def test_pycuda(project):
    settings = {"PYCUDA_DISABLE_CACHE": "1", "TMPDIR": str(project.folder)}
    done = project.lanewise("run", "--", sys.executable, CLIENTS / "pycuda_work.py", env=settings)
    lines = [x for x in done.stdout.splitlines() if not x.startswith("*** compiler output in")]
    assert (lines, done.stderr) == (["SourceModule True", "gpuarray True", "reductions True"], "")


@pytest.mark.parametrize("command", ["run", "check"])
def test_cuda_python(project, command):
    done = project.lanewise(command, "--", sys.executable, CLIENTS / "cuda_python_work.py")
    assert done.stdout.splitlines() == ["bindings True", "core ptx True", "core cubin True"]


@pytest.mark.parametrize("capability", ["80", "90"])
def test_triton(project, capability):
    settings = {"TRITON_CACHE_DIR": str(project / "triton")}
    built = project.run(sys.executable, CLIENTS / "triton_kernels.py", capability, env=settings)
    softmax, product = json.loads(built.stdout)
    random, scratch = np.random.default_rng(2), (None, None)  # Triton adds two pointers

    ptx, threads, shared = softmax
    x = random.standard_normal((37, 781), np.float32)
    out = np.zeros_like(x)
    lanewise.load(ptx).softmax[37, threads, shared](out, x, 781, *scratch)
    np.testing.assert_allclose(out, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)

    ptx, threads, shared = product
    assert ("wgmma" if capability == "90" else "mma.sync") in ptx
    a, b = (random.integers(-4, 5, shape).astype(np.float16) for shape in ((128, 256), (256, 192)))
    c = np.zeros((128, 192), np.float32)
    lanewise.load(ptx).product[(2, 3), threads, shared](c, a, b, 192, 256, *scratch)
    assert np.array_equal(c, a.astype(np.float32) @ b.astype(np.float32))


def test_a_notebook(tmp_path):
    import nbformat
    from nbclient import NotebookClient

    greet = '__global__ void greet() { printf("thread %d\\n", threadIdx.x); }\n'
    main = "int main(int, char** v) { puts(v[1]); greet<<<1, N>>>(); cudaDeviceSynchronize(); }"
    cells = [
        "%load_ext lanewise",
        f"%%cuda -DN=2 -- 'two words'\n{greet}{main}",
        "%%cuda\nint main() {\n  return missing;\n}",
        "%%cuda --module m\n__global__ void twice(int* x) { x[threadIdx.x] *= 2; }",
        "import numpy as np\nx = np.arange(3, dtype='i4')\nm.twice[1, 3](x)\nprint(x)",
        "%%cuda --module m\nint x = ;",
        f"%%cuda --check -DN=2 -- x\n__global__ void greet() {{ __trap(); }}\n{main}",
        f"%%cuda --profile -DN=2 -- x\n{greet}{main}",
        f"%%cuda --explore\n{greet}",
        "import lanewise\nlanewise.check(lambda: m.twice[1, 4](x))",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
    here = {"metadata": {"path": str(tmp_path)}}
    NotebookClient(notebook, timeout=300, allow_errors=True, resources=here).execute()

    def shown(number, stream):
        outputs = notebook.cells[number].outputs
        parts = [
            x.get("text") or "\n".join(x.traceback) for x in outputs if x.get("name") == stream
        ]
        return "".join(parts)

    assert shown(1, "stdout") == "two words\nthread 0\nthread 1\n"
    assert "cell.cu:3:10: error: use of undeclared identifier 'missing'" in shown(2, "stderr")
    assert shown(2, None) == "the cell failed with status 1"
    assert shown(4, "stdout") == "[0 2 4]\n"
    assert shown(5, None).startswith("kernel.cu:2:9: error: expected expression")
    checked, profiled, explored, called = (cell.outputs[-1].data for cell in notebook.cells[6:])
    assert checked["text/plain"].startswith("cell.cu:2: error: the kernel trapped")
    assert "greet: 1 launch" in profiled["text/html"] and "<iframe" in explored["text/html"]
    assert "x[threadIdx.x] *= 2" in called["text/plain"]
