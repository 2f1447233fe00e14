"""Feeds mutated inputs to each reader, and to what follows it. Only `LanewiseError` may come out.

    python tests/fuzz/fuzz.py [COUNT [SEED [TARGET...]]]

Prints each distinct fault once, with the seed that reproduces it as `fuzz.py 1 SEED TARGET`.
"""

import contextlib
import io
import lzma
import os
import random
import re
import resource
import shlex
import signal
import sys
import tarfile
import tempfile
import traceback
from collections import Counter
from functools import cache, partial
from pathlib import Path

import cramjam

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS))

from ptx import verdicts  # noqa: E402

from lanewise.api import toolkit  # noqa: E402
from lanewise.binary import cubin_reader, cubin_writer, fatbin  # noqa: E402
from lanewise.cli import dump  # noqa: E402
from lanewise.compiler import flags, option_table, options, plan, session  # noqa: E402
from lanewise.cpu import abi, compiler, target  # noqa: E402
from lanewise.errors import LanewiseError  # noqa: E402
from lanewise.ptx import linker  # noqa: E402
from lanewise.ptx.parser import parse  # noqa: E402
from lanewise.ptx.printer import format_module  # noqa: E402
from lanewise.sass import lifter  # noqa: E402
from lanewise.sass.backend import ptxas  # noqa: E402
from lanewise.sass.backend.target import Options  # noqa: E402
from lanewise.sass.source import Assembler  # noqa: E402

CPU_SECONDS, MEMORY_BYTES = 10, 2 << 30
EDGES = [
    0,
    1,
    2,
    3,
    8,
    16,
    64,
    *(2**bits + d for bits in (7, 8, 15, 16, 31, 32, 63) for d in (-1, 0)),
]
EDGES += [2**64 - 1]
ODD_WORDS = [
    *"{}[]()<>\"'\\@#,;:=|-!`\0\n\r\té٣²\u2028\udcff",
    *("", "/*", "//", "1e999", "0x", "9" * 5000, "x" * 300, *map(str, EDGES), *map(hex, EDGES)),
]


# Mutation


def words_of(text):
    return re.findall(r"\s*(?:[.%$]?\w+|.)", text)


def mutate_words(rng, words, vocabulary):
    words = list(words)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        # The end of a seed is what sets it apart from the others.
        at = rng.randrange(len(words) + 1) if rng.random() < 0.5 else -rng.randrange(4, 24)
        numbers = [index for index, word in enumerate(words) if word.strip()[:1].isdigit()]
        if numbers and rng.random() < 0.25:
            words[rng.choice(numbers)] = f" {rng.choice(EDGES)}"
            continue
        source = rng.choice([vocabulary, words or vocabulary, ODD_WORDS])
        start = rng.randrange(len(source))
        words[at : at + rng.choice([0, 1, 1, 2])] = source[start : start + rng.choice([0, 1, 1, 3])]
    return words[: rng.randrange(1, 30 * len(words) + 2)]


def mutate_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        # Headers come first, and ELF's tables last.
        reach = rng.choice([128, 1024, len(data)])
        at = rng.randrange(min(reach, len(data)))
        at = len(data) - 1 - at if reach == 1024 else at
        choice, size = rng.random(), rng.choice([1, 2, 4, 4, 8])
        if choice < 0.5:
            at -= at % size
            value = rng.choice([*EDGES, len(data), rng.randrange(32), rng.randrange(len(data))])
            data[at : at + size] = (value % 256**size).to_bytes(size, "little")
        elif choice < 0.8:
            data[at] ^= 1 << rng.randrange(8)
        elif choice < 0.97:
            start = rng.randrange(len(data))
            piece = data[start : start + 4 * size]
            data[at : at + len(piece)] = piece
        else:
            del data[at + 1 : at + rng.choice([2, 9, len(data)])]
    return bytes(data)


# Seeds


def with_vocabulary(texts):
    seeds = [words_of(text) for text in texts]
    return seeds, sorted({word for words in seeds for word in words})


def recorded(path):
    return lzma.decompress((TESTS / path).read_bytes()).decode().splitlines()


@cache
def stored(name):
    with tarfile.open(TESTS / "stored/0.1.0/built.tar.xz") as archive:
        return archive.extractfile(name).read()


@cache
def ptx_seeds():
    legal = [line[2:] for line in recorded("ptx/verdicts.txt.xz") if line.startswith("+ ")]
    texts = [verdicts.module(verdicts.H100, [statement])[0] for statement in legal[::3]]
    whole = [path.read_text() for path in sorted(TESTS.glob("ptx/cases/*.ptx"))]
    return with_vocabulary(texts + whole * 100)


@cache
def sass_seeds():
    legal = [line.split(" ", 2)[2] for line in recorded("sass/recorded/sm_90.txt.xz")]
    texts = [f".target sm_90\n.kernel k\n.param 8\nL: {each} ;\nEXIT ;" for each in legal[::2]]
    whole = [(TESTS / "sass/module.sass").read_text(), stored("triple.sass").decode()]
    return with_vocabulary(texts + whole * 150)


@cache
def cubin_seeds():
    module = Assembler("").assemble((TESTS / "sass/module.sass").read_text())
    return [stored("triple.cubin"), cubin_writer.write(module)]


@cache
def fatbin_seeds():
    text = verdicts.module(verdicts.H100, [])[0].encode()
    seeds = [stored("triple.fatbin"), fatbin.write([fatbin.Image(fatbin.PTX, 90, text)], "-O1")]
    for flag, packed in (
        (0x8000, bytes(cramjam.zstd.compress(text))),
        (0x2000, bytes(cramjam.lz4.compress_block(text, store_size=False))),
    ):
        data = bytearray(fatbin.write([fatbin.Image(fatbin.PTX, 90, packed, name="a.cu")]))
        for offset, size, value in (32, 4, len(packed)), (56, 8, flag | 0x11), (72, 8, len(text)):
            data[offset : offset + size] = value.to_bytes(size, "little")
        assert fatbin.read(bytes(data))[0].data == text
        seeds.append(bytes(data))
    return seeds


@cache
def option_words():
    rows = [row for row in option_table.BY_SPELLING.values() if row.long != "compiler-bindir"]
    values = ["sm_90", "compute_80", "all", "arch=compute_90,code=[sm_90,compute_90]", "A=1,B"]
    values += [
        "-O2",
        "-maxrregcount",
        "-dlcm=ca",
        "-Wl,-z,now",
        "a.cu",
        "b.o",
        "3",
        "true",
        "flags",
    ]
    return sorted(set(rows), key=lambda row: row.long), values


# Targets: each makes one input, and gives it to a reader.


def mutant(rng, seeds, vocabulary):
    return "".join(mutate_words(rng, rng.choice(seeds), vocabulary))


def fuzz_ptx(rng):
    module = parse(os.fsencode(mutant(rng, *ptx_seeds())))
    text = format_module(module)
    try:
        again = parse(text, lazy=rng.random() < 0.5)
        assert format_module(again) == text
    except LanewiseError as error:
        raise AssertionError("what was printed does not parse") from error
    linker.link([module, again] if rng.random() < 0.2 else [module])


def fuzz_back_ends(rng):
    """Slow, as it takes the first mutant that is legal all the way."""
    while True:
        with contextlib.suppress(LanewiseError):
            module = parse(text := mutant(rng, *ptx_seeds()))
            break
    if rng.random() < 0.5:
        ptxas.compile_text(text, "a.ptx", None, Options())
    else:
        for kernel in [each for each in module.functions.values() if each.is_kernel][:1]:
            compiler.lower(module, kernel, abi.Variant((32, 1, 1), scale=0), target.chosen())


def fuzz_sass(rng):
    assembler = Assembler("a.sass", rng.random() < 0.2, rng.random() < 0.5)
    image = cubin_writer.write(assembler.assemble(mutant(rng, *sass_seeds())))
    cubin = cubin_reader.read(image)
    if rng.random() < 0.3:
        lifter.lift(cubin)


def write(name, data):
    Path(name).unlink(missing_ok=True)  # ext4 waits for the disk when a file is overwritten
    Path(name).write_bytes(data)


@cache
def dump_options(words):
    return dump.parse_arguments([*words.split(), "input"])


def dumped(rng, data, *modes):
    write("input", data)
    for _ in dump.Dump("input", dump_options(rng.choice(modes))).lines():
        pass


def fuzz_cubin(rng):
    data = mutate_bytes(rng, rng.choice(cubin_seeds()))
    if (choice := rng.random()) < 0.3:
        cubin_writer.write(cubin_reader.read(data))
    elif choice < 0.4:
        lifter.lift(cubin_reader.read(data))
    else:
        modes = ["-elf", "-symbols --demangle", "-res-usage", "--compat"] * 3
        dumped(rng, data, *modes, "-sass", "--bits", "--editable", "--hazards")


def fuzz_fatbin(rng):
    dumped(rng, mutate_bytes(rng, rng.choice(fatbin_seeds())), "-ptx", "-lelf -lptx", "--compat")


def fuzz_host(rng):
    data = stored(rng.choice(["main.o", "square.o", "libcaller.a"]))
    dumped(rng, mutate_bytes(rng, data), "-ptx -all", "-lptx")


def fuzz_options(rng):
    rows, values = option_words()
    words = ["a.cu"]
    for row in rng.choices(rows, k=rng.randrange(1, 4)):
        value = rng.choice(row.choices or values)
        if rng.random() < 0.4:
            value = "".join(mutate_words(rng, words_of(value), values))
        name = rng.choice([f"-{row.short}", f"--{row.long}"])
        forms = [[name, value], [f"{name}={value}"], [name + value]]
        words += [name] if row.takes is option_table.Takes.NOTHING else rng.choice(forms)
    if rng.random() < 0.2:
        text = "".join(mutate_words(rng, words_of(shlex.join(words)), ["@flags", *values]))
        write("flags", os.fsencode(text))
        words = ["@flags"]
    given = options.Options(["--dryrun", *(word.replace("\0", "") for word in words)])
    plan.Plan(session.Session(verbose=False), flags.Flags(given, toolkit.runtime()), "scratch")


TARGETS = {name[5:]: value for name, value in globals().items() if name.startswith("fuzz_")}


class Hang(BaseException):
    pass


def _give_up(*_):
    raise Hang


def run(name, seeds, report):
    """How many inputs were accepted and refused, and how many met each fault."""
    outcomes = Counter()
    signal.signal(signal.SIGVTALRM, _give_up)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for seed in seeds:
            signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
            try:
                with contextlib.redirect_stderr(io.StringIO()):
                    TARGETS[name](random.Random(seed))
                outcomes["accepted"] += 1
            except (LanewiseError, OSError) as error:  # a command prints either as one message
                outcomes["refused"] += bool(str(error))
            except (Exception, Hang) as error:
                frames = traceback.extract_tb(error.__traceback__)
                last = [frame for frame in frames if "/lanewise/" in frame.filename] or frames
                fault = f"{type(error).__name__} at {last[-1].filename}:{last[-1].lineno}"
                outcomes[fault] += 1
                if outcomes[fault] == 1:
                    report(f"{name} {seed}: {fault}: {str(error.__cause__ or error)[:200]}")
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return outcomes


def main(count=100_000, seed=0, *names):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    faults = 0
    for name in names or TARGETS:
        seeds = range(int(seed), int(seed) + int(count))
        outcomes = run(name, seeds, partial(print, flush=True))
        accepted, refused = outcomes["accepted"], outcomes["refused"]
        faults += (own := len(seeds) - accepted - refused)
        print(f"{name}: {accepted} accepted, {refused} refused, {own} faults", flush=True)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
