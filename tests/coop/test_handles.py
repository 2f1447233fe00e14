"""Textures that the recording has no room for: one for each lane, a huge one, a damaged one."""

import ctypes

import numpy as np
from coop.bench import Case, Setup, vector
from coop.recording import bench
from coop.texture_cases import Image, bits, texture_object

from lanewise.api.structures import ctype
from lanewise.ssa.descriptors import Texture

SAMPLE = f"tex.2d.v4.f32.f32 {vector('out', 0, 4)}, [%in0, {{%in1, %in2}}];"


def first_channel(prepare, threads, guard=""):
    case = Case("", guard + SAMPLE, ["b64", "f32", "f32"], ["f32"] * 4, prepare, threads=threads)
    return bench().run(case)[0][0].astype("u4").view("f4")


def test_lanes_may_name_different_textures():
    images = [Image("2d", channels=channels) for channels in (1, 2, 4)]
    lanes = np.arange(40)

    def prepare(bench, _):
        handles = np.array([*(texture_object(bench, image) for image in images), 0], "u8")
        return Setup([handles[lanes % 4], bits(lanes % 5), bits(lanes % 3)])

    found = first_channel(prepare, len(lanes), "setp.ne.u64 %more, %in0, 0; @%more ")
    for lane in lanes[lanes % 4 < 3]:
        assert found[lane] == images[lane % 4].texels(0)[0, lane % 3, lane % 5, 0]


def test_rows_beyond_two_gibibytes():
    pitch, rows = 1 << 20, np.arange(32) * 70

    def prepare(bench, _):
        resource = ctype("CUDA_RESOURCE_DESC")()
        resource.resType, memory = 3, resource.res.pitch2D
        memory.devPtr, memory.format, memory.numChannels = bench.allocate(pitch * 2200), 0x20, 1
        memory.width, memory.height, memory.pitchInBytes = 4, 2200, pitch
        for row in map(int, rows):
            bench.upload(np.arange(4, dtype="f4") + row, memory.devPtr + row * pitch)
        handle = bench.cu.cuTexObjectCreate(resource, ctype("CUDA_TEXTURE_DESC")(), 0)
        bench.undo.append(lambda: bench.cu.cuTexObjectDestroy(handle))
        return Setup([handle, bits(np.full(32, 3)), bits(rows)])

    assert list(first_channel(prepare, 32)) == list(rows + 3)


def test_a_damaged_description_reaches_no_memory_of_the_host():
    def prepare(bench, _):
        like = np.empty(ctypes.sizeof(Texture), "u1")
        copy = bench.download(texture_object(bench, Image("2d", linear=1)), like)
        fields = Texture.from_buffer(copy)
        fields.channels = fields.channel_bytes = fields.texel_bytes = 1 << 20
        fields.filters_linearly = fields.filters_levels_linearly = 31
        return Setup([bench.upload(copy), bits(np.ones(32)), bits(np.ones(32))])

    assert len(set(first_channel(prepare, 32).view("u4"))) == 1
