"""A short run of the fuzzer, and inputs that would unfold without bound."""

import random
import resource
import shlex
import sys
from pathlib import Path

import cramjam
import pytest

from lanewise.binary import fatbin
from lanewise.compiler import options
from lanewise.errors import LanewiseError

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"


def test_a_short_run_finds_nothing_and_reaches_both_verdicts(project):
    fuzzer = sys.executable, Path(__file__).with_name("fuzz.py")
    readers = "ptx", "sass", "cubin", "fatbin", "host", "options"
    lines = project.run(*fuzzer, "600", "0", *readers).stdout.splitlines()
    lines += project.run(*fuzzer, "60", "400", "back_ends").stdout.splitlines()
    assert len(lines) == 7
    for line in lines:
        _, accepted, _, refused, _, faults, _ = line.split()
        assert int(accepted) > 10 and int(refused) > 5 and faults == "0"


def test_a_load_into_one_element_of_a_vector_compiles(project):
    body = ".reg .v2 .b32 v; .reg .b64 p; mov.b64 p, 0; ld.global.b32 v.y, [p]; st.b32 [p], v.y;"
    project.lanewise("as", project.write("a.ptx", f"{HEADER}.entry k() {{ {body} }}"))
    assert "LDG" in project.lanewise("dump", "-sass", "a.cubin").stdout


def test_words_are_split_as_a_shell_splits_them():
    rng = random.Random(0)
    for _ in range(5000):
        text = "".join(rng.choices("ab '\"\\\n#", k=rng.randrange(9)))
        try:
            expected = shlex.split(text)
        except ValueError:
            with pytest.raises(LanewiseError):
                options._split(text)
        else:
            assert options._split(text) == expected


def packed_zeros(count, size):
    packed = bytes(cramjam.zstd.compress(bytes(1 << 20))) * (size >> 20)
    data = bytearray(fatbin.write([fatbin.Image(fatbin.CUBIN, 90, packed)]))
    for offset, width, value in (32, 4, len(packed)), (56, 8, 0x8011), (72, 8, size):
        data[offset : offset + width] = value.to_bytes(width, "little")
    entry = data[16:]
    return bytes(data[:8] + (count * len(entry)).to_bytes(8, "little") + entry * count)


def repeated(template, count=1000):
    return "".join(template.replace("N", str(number)) for number in range(count))


BOMBS = {
    "variables": ("as a.ptx", HEADER + repeated(".global .u8 vN_<60000>;"), "at most 131072"),
    "labels": (
        "as a.ptx",
        HEADER + ".entry k() {" + repeated("tN: .branchtargets L<60000>;") + "}",
        "at most 131072",
    ),
    "gaps": (
        "as a.ptx",
        HEADER + repeated(".global .u8 vN[2][300000000] = {{1}, {1}};"),
        "gaps in initialisers",
    ),
    "alignment": (
        "as a.ptx",
        HEADER + ".visible .global .align 2147483648 .u8 v = 1;",
        "aligned to more than",
    ),
    "zeros": ("as a.sass", ".target sm_90\n.section s\n.zero 4000000000", "at most"),
    "pins": ("as a.sass", ".target sm_90\n" + repeated(".kernel kN\n.pin 0x1000000\n"), "in all"),
    "one image": ("dump -lelf a.fatbin", packed_zeros(1, 4 << 30), "more than 512 MiB"),
    "many images": ("dump -lelf a.fatbin", packed_zeros(1000, 100 << 20), "more than 512 MiB"),
    "options": ("cc @flags", "-DA=" + "x" * (5 << 20), "limit of 4 MiB"),
    "thin archive": ("dump -ptx a.a", f"!<thin>\n{'dev/zero/':48}{1:<10}`\n", "dev/zero"),
}


def refusal(project, *words):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    with project.start(sys.executable, "-m", "lanewise", *words, preexec_fn=cap) as process:
        message = process.communicate()[1]
    assert process.returncode == 1 and "Traceback" not in message, message
    return message


@pytest.mark.parametrize(("command", "content", "message"), BOMBS.values(), ids=BOMBS)
def test_a_small_file_cannot_ask_for_too_much(project, command, content, message):
    (project / "dev").symlink_to("/dev")
    project.write(command.split()[-1].lstrip("@"), content)
    assert message in refusal(project, *command.split())


def test_options_files_cannot_multiply_each_other(project):
    for level in range(12):
        project.write(f"f{level}", f"@f{level + 1} " * 10)
    project.write("f12", "-O2")
    assert "4 MiB in all" in refusal(project, "cc", "@f0")


@pytest.mark.parametrize("command", ["as /dev/zero", "dump -ptx /dev/zero", "cc @/dev/zero"])
def test_an_endless_file(project, command):
    assert "larger than the limit" in refusal(project, *command.split())
