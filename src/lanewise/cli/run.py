"""`lanewise run`: build if needed, then run."""

from lanewise.cli import program

_HELP = """\
usage: lanewise run [--device auto|cpu|gpu] FILE... [OPTIONS] [-- ARGUMENTS]
       lanewise run [--device auto|cpu|gpu] -- COMMAND [ARGUMENTS]

FILE is one executable, or the sources of one. Sources are built again only when they, their
headers or the OPTIONS (those of `lanewise cc`) have changed. ARGUMENTS go to the program.

A COMMAND, such as `python train.py` or `make test`, runs with lanewise's libcuda, libcudart,
libnvrtc and nvcc in place of NVIDIA's.

  --device    auto takes an NVIDIA GPU if its driver works, and else the CPU (default: auto,
              or $LANEWISE_DEVICE)

examples:
  lanewise run app.cu -O2 -- input.txt
  lanewise run --device cpu ./a.out
  lanewise run -- make test"""


def main(argv: list[str]) -> int:
    if argv[:1] in (["-h"], ["--help"]):
        print(_HELP)
    else:
        program.execute(*program.prepare(argv))
    return 0
