"""`lanewise profile`: run, and count what each line does."""

import sys
import tempfile

from lanewise.cli import watching
from lanewise.tools.options import take_options

_HELP = """\
usage: lanewise profile [--json FILE] [--html FILE] FILE... [OPTIONS] [-- ARGUMENTS]
       lanewise profile [--json FILE] [--html FILE] -- COMMAND [ARGUMENTS]

Runs a program on the virtual device, as `lanewise run` does, and then shows each kernel's
costliest lines. Build an executable with `-lineinfo` to get source lines; sources get them anyway.

  --json FILE  also write every count as JSON
  --html FILE  also write a page with a roofline and annotated source

examples:
  lanewise profile app.cu
  lanewise profile --html profile.html ./a.out -- input.txt"""


def main(argv: list[str]) -> int:
    if argv[:1] in (["-h"], ["--help"]):
        print(_HELP)
        return 0
    options, argv = take_options(argv, ("json", "html"))
    with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
        status = watching.run("profile", argv, folder)
        from lanewise.tools.profile import formats, measures, page

        profiles = measures.read_profiles(folder)
    print(formats.as_text(profiles), file=sys.stderr)
    watching.save(options["json"], formats.as_json(profiles))
    if options["html"]:
        watching.save(options["html"], page.as_html(profiles))
    return status
