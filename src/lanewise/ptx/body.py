"""The statements of a function's body.

One regular expression finds each statement. Operands that were seen before, in forms that were
matched before, cost a dictionary look-up each; only the rest is tokenised.
"""

import re

from lanewise.ptx import table
from lanewise.ptx.declarations import LINKAGES, STORAGE, DeclarationParser, pragma
from lanewise.ptx.diagnostics import NUMBERED, Problem, Report, quoted, suggestion
from lanewise.ptx.expressions import integer, literal
from lanewise.ptx.operands import OperandParser
from lanewise.ptx.scopes import Names, Scope
from lanewise.ptx.syntax import (
    Address,
    Function,
    Instruction,
    Label,
    Module,
    Negated,
    Operand,
    Register,
    SourceLine,
    Variable,
    Vector,
)
from lanewise.ptx.tokens import NAME, Tokens, is_name
from lanewise.ptx.verifier import Verifier

DEEPEST_SCOPE = 1000

_STATEMENT = re.compile(
    rf"""\s*+(?:
      (?P<label>{NAME}) \s*+ :(?!:)
    | (?:@\s*+ (?P<negated>!?) \s*+ (?P<guard>{NAME}) \s*+)?
      (?P<mnemonic>[a-z]\w*+ (?:\s*+ \.\w++ (?:::\w++)*+)*+) \s*+ (?P<operands>[^;]*+);
    | \.loc [ \t]++ (?P<file>\d{{1,9}}+) [ \t]++ (?P<line>\d{{1,9}}+) [ \t]++
      (?P<column>\d{{1,9}}+) (?=\s*+[^\s,])
    )""",
    re.ASCII | re.VERBOSE,
)
_LIST = re.compile(r"\s*+\.(?:branchtargets|calltargets|callprototype)(?![\w$:])", re.ASCII)


class BodyParser:
    def __init__(self, report: Report, verifier: Verifier, names: Names, start: int, end: int):
        self.report, self.verifier, self.names = report, verifier, names
        self.module: Module = verifier.module
        self.function = names.function
        self.tokens = Tokens(report.text, start, end)
        self.operands = OperandParser(self.tokens, self.module, names)
        self.declarations = DeclarationParser(report, self.tokens, self.module, names.symbol)
        self.body: list[Instruction | Label] = []
        self.source_line: SourceLine | None = None
        self.pragmas: tuple[str, ...] = ()
        # Labels may be defined after their use, so these are resolved last.
        self.branches: list[tuple[Instruction | Label, list[tuple[str, int]], Scope]] = []

    def parse(self, line: int) -> list[Instruction | Label]:
        """statement*, from the start of the tokens, which is on the given line."""
        text, end = self.report.text, self.tokens.limit
        position = counted = self.tokens.previous_end
        while position < end:
            match = _STATEMENT.match(text, position, end)
            try:
                if match is None:
                    position = self._other_statement(position)
                elif match.lastgroup == "operands":
                    start, position = match.start("mnemonic"), match.end()
                    line += text.count("\n", counted, start)
                    counted = start
                    self._instruction(match, line)
                elif match.lastgroup == "label":
                    position = self._label(match)
                else:
                    self.source_line = SourceLine(*map(int, match.group("file", "line", "column")))
                    position = match.end()
            except Problem as problem:
                self.report.add(problem)
                if match is None or match.lastgroup == "label":
                    position = self._after_statement(max(position, problem.start))
        self._resolve_branches()
        return self.body

    def _after_statement(self, position: int) -> int:
        end = self.tokens.limit
        return self.report.text.find(";", position, end) + 1 or end

    def _instruction(self, match: re.Match[str], line: int) -> None:
        """["@" ["!"] predicate] mnemonic [operand ("," operand)*] ";" """
        guard_name, mnemonic, text = match.group("guard", "mnemonic", "operands")
        guard = self._guard(match) if guard_name else None
        forms = self.verifier.forms.get(mnemonic) or self.verifier.look_up(match.span("mnemonic"))
        start = match.start("operands")
        opcode = forms[0].opcode
        form = operands = None
        if opcode == "bra" and is_name(text := text.rstrip()):
            form, operands = forms[0], list[Operand]()
        elif opcode != "call":
            operands = self.operands.quickly(text, start) if text else []
            if operands is not None:
                form = self.verifier.choose(forms, operands)
        if form is None or operands is None:
            self.tokens.move_to(start)
            located = self.operands.operands(opcode == "call")
            form, operands = self.verifier.check(forms, located, match.span("mnemonic"))
            self._prepare(line)
        if "{" in text:
            operands = _without_lone_braces(form, operands)
        if "param" in mnemonic:
            self._check_parameter(opcode, operands, match)
        instruction = Instruction(
            opcode, form.modifiers, tuple(operands), guard, line, self.source_line,
            form.types, form.operand_types, form.destinations, self.pragmas,
        )  # fmt: skip
        self.pragmas = ()
        self.body.append(instruction)
        if opcode == "bra":
            self.branches.append((instruction, [(text, start)], self.names.scope))

    def _prepare(self, line: int) -> None:
        for opcode, modifiers, operands in self.operands.preparation:
            form = table.match(opcode, modifiers)[0]
            self.body.append(
                Instruction(
                    opcode, modifiers, operands, None, line, self.source_line,
                    form.types, form.operand_types, form.destinations,
                )
            )  # fmt: skip

    def _check_parameter(self, opcode: str, operands: list[Operand], match: re.Match[str]) -> None:
        if opcode in ("ld", "st") and isinstance(address := operands[opcode == "ld"], Address):
            forbidden = self.function.results if opcode == "ld" else self.function.parameters
            if address.base in forbidden:
                message = "read its own result" if opcode == "ld" else "write its own parameter"
                raise Problem(f"a function cannot {message}", *match.span("operands"))

    def _guard(self, match: re.Match[str]) -> Register | Negated:
        name = match["guard"]
        guard = self.names.seen.get(name) or self.names.find(name, match.start("guard"))
        if guard is None:
            raise self.names.undeclared(name, match.start("guard"))
        if not isinstance(guard, Register) or guard.type != "pred":
            hint = "a guard is a register declared with `.reg .pred`"
            raise Problem(f"{quoted(name)} is not a predicate", *match.span("guard"), hint)
        return Negated(guard) if match["negated"] else guard

    def _label(self, match: re.Match[str]) -> int:
        """name ":" [(".branchtargets" | ".calltargets" | ".callprototype") ... ";"]"""
        tokens, label = self.tokens, Label(match["label"])
        try:
            self.names.define(label, match.start("label"))
        except Problem as problem:
            self.report.add(problem)
        if not _LIST.match(tokens.text, match.end(), tokens.limit):
            self.body.append(label)
            return match.end()
        tokens.move_to(match.end())
        kind = self.declarations.take_feature("2.1/20")
        if kind == "branchtargets":
            targets = [target for some in tokens.separated(self._targets) for target in some]
            label.targets = (label,)  # marks it as a list until the labels are known
            self.branches.append((label, targets, self.names.scope))
        elif kind == "calltargets":
            label.callees = tuple(tokens.separated(self._callee))
        else:
            label.prototype, _ = self.declarations.function_head(False, is_prototype=True)
        tokens.expect(";")
        return tokens.previous_end

    def _targets(self) -> list[tuple[str, int]]:
        """label ["<" count ">"]"""
        tokens = self.tokens
        start, name = tokens.start, tokens.name("a label")
        if not tokens.accept("<"):
            return [(name, start)]
        count = literal(tokens)
        tokens.expect(">")
        if not count:
            raise tokens.problem_since(start, "this must stand for at least one label")
        self.report.spend(NUMBERED, count, start, tokens.previous_end)
        return [(f"{name}{number}", start) for number in range(count)]

    def _callee(self) -> Function:
        start, name = self.tokens.start, self.tokens.name("a function")
        callee = self.names.symbol(name, start)
        if not isinstance(callee, Function):
            raise self.tokens.problem_since(start, f"{quoted(name)} is not a function")
        return callee

    def _other_statement(self, position: int) -> int:
        """ "{" | "}" | declaration | pragma | loc | file"""
        tokens, names = self.tokens, self.names
        tokens.move_to(position)
        token = tokens.token
        if not token:
            return tokens.limit
        if token == "{":
            if names.depth >= DEEPEST_SCOPE:
                self.report.add(tokens.problem(f"blocks nest more than {DEEPEST_SCOPE} deep"))
                self.report.raise_if_any()
            names.enter()
            tokens.take()
        elif token == "}" and names.depth:
            names.leave()
            tokens.take()
        elif token in STORAGE or token in LINKAGES or token in (".align", ".func"):
            self._declaration()
        elif token == ".pragma":
            self.pragmas += pragma(tokens)
        elif token == ".loc":
            self._loc()
        elif token == ".file":
            self.declarations.file()
        elif token == "@" or token[0].islower():
            raise self._broken_instruction()
        else:
            directives = [*STORAGE, ".pragma", ".loc"]
            raise tokens.expected("an instruction or a declaration", suggestion(token, directives))
        return tokens.previous_end

    def _declaration(self) -> None:
        linkage = self.declarations.linkage()
        if self.tokens.accept(".func"):
            function, start = self.declarations.function_head(False)
            self.tokens.expect(";")
            function.linkage = linkage
            self.names.define(self.module.functions.setdefault(function.name, function), start)
            return
        if linkage:
            raise self.tokens.problem(f"a `.{linkage}` variable must be outside any function")
        for declared in self.declarations.declaration(None):
            self.names.declare(declared)
            if self.module.version < (1, 4) and self.function.is_kernel:
                self._adopt_parameter(declared.item)

    def _adopt_parameter(self, item: Variable | Register) -> None:
        """Before PTX 1.4, a kernel declared its parameters in its body."""
        if isinstance(item, Variable) and item.space == "param" and item in self.function.variables:
            self.function.variables.remove(item)
            self.function.parameters.append(item)

    def _broken_instruction(self) -> Problem:
        tokens = self.tokens
        if tokens.accept("@"):
            tokens.accept("!")
            tokens.name("a predicate")
        if not tokens.token[:1].islower() or ";" in tokens.text[tokens.start : tokens.limit]:
            return tokens.expected("an instruction")
        end = len(tokens.text[: tokens.limit].rstrip())
        return Problem("expected `;`, found the end of the function", end, end)

    def _loc(self) -> None:
        """ ".loc" place ["," "function_name" label ["+" n] "," "inlined_at" place]"""
        tokens = self.tokens
        tokens.take()
        self.source_line = SourceLine(literal(tokens), literal(tokens), literal(tokens))
        if tokens.accept(","):
            tokens.expect("function_name")
            if not tokens.accept(".debug_str"):
                tokens.name("a label")
            if tokens.token == "+":
                integer(tokens)
            tokens.expect(",")
            tokens.expect("inlined_at")
            for _ in SourceLine._fields:
                literal(tokens)

    def _resolve_branches(self) -> None:
        for user, references, scope in self.branches:
            labels = []
            for name, start in references:
                found = self.names.find(name, start, scope)
                if isinstance(found, Label) and not (
                    found.targets or found.callees or found.prototype
                ):
                    labels.append(found)
                    continue
                placed = [item.name for item in self.body if isinstance(item, Label)]
                hint = suggestion(name, placed, "a label is a name and a colon, as in `done:`")
                if name in placed:
                    hint = "a label is visible only inside the braces around it"
                message = f"there is no label {quoted(name)} here"
                self.report.add(Problem(message, start, start + len(name), hint))
            if isinstance(user, Label):
                user.targets = tuple(labels)
            else:
                user.operands = tuple(labels)


def _without_lone_braces(form: table.Form, operands: list[Operand]) -> list[Operand]:
    """`ld.b32 {%r1}, [%rd1]` loads a scalar."""
    if form.row.operands in ("", "unchecked"):
        return operands
    return [
        operand.items[0] if isinstance(operand, Vector) and not slot.length else operand
        for slot, operand in zip(form.slots, operands, strict=True)
    ]
