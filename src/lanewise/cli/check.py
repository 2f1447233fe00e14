"""`lanewise check`: run, and find memory errors, races and bad barriers."""

import os
import sys
import tempfile

from lanewise.cli import watching
from lanewise.tools.check.findings import Suppressions
from lanewise.tools.check.formats import Report
from lanewise.tools.check.kinds import GROUPS, GROUPS_VARIABLE, choose
from lanewise.tools.options import take_options

_HELP = f"""\
usage: lanewise check [CHECK OPTIONS] FILE... [OPTIONS] [-- ARGUMENTS]
       lanewise check [CHECK OPTIONS] -- COMMAND [ARGUMENTS]

Runs a program on the virtual device, as `lanewise run` does, and then reports what it did wrong.
Build an executable with `-lineinfo -g` to get source lines; sources get them anyway.
The exit status is 1 if there is an error to report, and otherwise the program's own.

  --only LIST      make only these checks: {",".join(GROUPS)}
  --skip LIST      make all but these
  --suppress FILE  leave out the findings that FILE lists, one `KIND [KERNEL|FILE[:LINE]]` a line
  --json FILE      also write the findings as JSON
  --sarif FILE     also write them as SARIF

examples:
  lanewise check app.cu
  lanewise check --only memory,races --json findings.json ./a.out"""


def main(argv: list[str]) -> int:
    if argv[:1] in (["-h"], ["--help"]):
        print(_HELP)
        return 0
    options, argv = take_options(argv, ("only", "skip", "suppress", "json", "sarif"))
    groups = choose(options["only"], options["skip"])
    suppressions = Suppressions(options["suppress"])
    os.environ[GROUPS_VARIABLE] = " ".join(groups)
    with tempfile.TemporaryDirectory(prefix="lanewise-") as folder:
        status = watching.run("check", argv, folder)
        from lanewise.tools.check.report import read_findings

        report = Report(read_findings(folder, groups), suppressions, status)
    print(report, file=sys.stderr)
    watching.save(options["json"], report.as_json())
    watching.save(options["sarif"], report.as_sarif())
    return 1 if report.errors else status
