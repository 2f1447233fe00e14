import ctypes
import random
import shutil
import struct
import subprocess

import pytest

from lanewise.binary import fatbin
from lanewise.errors import LanewiseError


def fields(image):
    return image.kind, image.sm, image.data, image.specific, image.version, image.name


def random_images(rng):
    return [
        fatbin.Image(
            fatbin.PTX,
            rng.choice((75, 90, 120)),
            bytes(rng.choices(range(1, 256), k=rng.randrange(40))),
            rng.random() < 0.5,
            (8, rng.randrange(9)),
            rng.choice(("", "a.cu", "größe 1.cu")),
        )
        for _ in range(rng.randrange(4))
    ] + [fatbin.Image(fatbin.CUBIN, 90, rng.randbytes(8 * rng.randrange(9)))]


def test_what_is_written_is_read():
    rng = random.Random(1)
    for _ in range(200):
        images = random_images(rng)
        data = fatbin.write(images, rng.choice(("", "-O1", "-dlcm=cg")))
        assert list(map(fields, fatbin.read(data))) == list(map(fields, images))
        assert list(fatbin.split(data + bytes(8) + data)) == [data, data]


def test_damage_is_an_error_and_never_a_crash():
    rng, refused = random.Random(2), 0
    for _ in range(3000):
        data = bytearray(fatbin.write(random_images(rng)))
        data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            fatbin.read(bytes(data[: rng.choice((len(data), rng.randrange(len(data))))]))
        except LanewiseError:
            refused += 1
    assert refused > 1000


def test_reads_from_memory_directly_and_through_the_wrapper():
    data = fatbin.write([fatbin.Image(fatbin.PTX, 90, b"text")])
    container = ctypes.create_string_buffer(data + b"beyond")
    record = struct.pack("<IIQQ", fatbin.WRAPPER_MAGIC, 1, ctypes.addressof(container), 0)
    wrapper, text = ctypes.create_string_buffer(record), ctypes.create_string_buffer(b".version")
    assert fatbin.bytes_at(ctypes.addressof(container), ctypes.string_at) == data
    assert fatbin.bytes_at(ctypes.addressof(wrapper), ctypes.string_at) == data
    assert fatbin.bytes_at(ctypes.addressof(text), ctypes.string_at) is None


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is the yardstick")
@pytest.mark.parametrize("mode", ["size", "speed"])
def test_reads_both_of_nvccs_codecs(tmp_path, mode):
    (tmp_path / "k.cu").write_text("__global__ void k(float* p) { *p = sinf(*p); }")
    target = "-gencode=arch=compute_90a,code=compute_90a"
    command = ["nvcc", "-fatbin", target, f"--compress-mode={mode}", "k.cu"]
    subprocess.run(command, cwd=tmp_path, check=True)
    data = (tmp_path / "k.fatbin").read_bytes()
    (image,) = fatbin.read(data)
    assert (image.kind, image.sm, image.specific) == (fatbin.PTX, 90, True)
    assert b".entry _Z1kPf" in image.data
    assert len(data) < len(image.data)
