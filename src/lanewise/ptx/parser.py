"""PTX text to a verified `Module`.

A first pass reads the module's own statements and only finds the end of each body. The bodies
follow, at once or when first needed. An error abandons its statement, not the parse.
"""

import re
from _thread import RLock
from dataclasses import fields, replace

from lanewise.ptx.body import BodyParser
from lanewise.ptx.declarations import LINKAGES, STORAGE, DeclarationParser, Declared, pragma
from lanewise.ptx.diagnostics import NUMBERED, Problem, PtxVersionError, Report, quoted, suggestion
from lanewise.ptx.layout import (
    constant_layout,
    global_variables,
    parameter_layout,
    place,
    shared_layout,
    signature,
)
from lanewise.ptx.scopes import Names
from lanewise.ptx.syntax import Function, Module, Register, Variable
from lanewise.ptx.targets import (
    NEWEST_VERSION,
    TARGET_OPTIONS,
    TARGETS,
    VERSIONS,
    format_version,
)
from lanewise.ptx.tokens import STRING, Tokens, read_text
from lanewise.ptx.verifier import Verifier

# Braces in strings do not count. A string that lacks its last quote ends with its line.
_BRACE = re.compile(rf"[{{}}]|{STRING}?")
_BRACE_OR_END = re.compile(rf"[{{}};]|{STRING}?")
# What a body may hold that belongs to the whole module, and so cannot be put off.
_MODULE_WIDE = re.compile(r"\.(?<!\w\.)(?:global|const|file|func)\b")
_CONSTANT_BYTES = 64 << 10
_STATIC_SHARED_BYTES = 48 << 10
_DIRECTIVES = [*LINKAGES, *STORAGE, ".entry", ".func", ".file", ".section", ".pragma", ".alias"]


def parse(text: str | bytes, path: str = "<ptx>", lazy: bool = False) -> Module:
    """Parse and verify a module, or raise `PtxError`.

    With `lazy`, a body is parsed, and its errors are raised, only by `Function.ensure_body`.
    """
    return _ModuleParser(read_text(text, path)).parse(lazy)


class _ModuleParser:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.tokens = Tokens(report.text, 0, len(report.text))
        self.module = Module(report.path, (0, 0), "")
        self.symbols: dict[str, tuple[Variable | Function, int]] = {}
        outermost = Names(Function("", False), self.symbols)
        self.declarations = DeclarationParser(report, self.tokens, self.module, outermost.symbol)
        self.verifier = Verifier(self.module, report.text)
        self.bodies: list[tuple[Function, int, int]] = []
        self.lock = RLock()  # host threads may ask for bodies at the same time

    def parse(self, lazy: bool) -> Module:
        """header statement*"""
        tokens, report = self.tokens, self.report
        try:
            self._header()
        except Problem as problem:
            report.add(problem)
            report.raise_if_any()
        while tokens.token:
            start = tokens.start
            try:
                self._statement()
            except Problem as problem:
                report.add(problem)
                self._skip_statement(start)
        self._resolve_aliases()
        line, counted = 1, 0
        for function, start, end in self.bodies:
            line += report.text.count("\n", counted, start)
            counted = start
            if lazy and self.module.version >= (1, 4) and not self._is_module_wide(start, end):
                self._put_off(function, start, end, line)
            else:
                self._body(function, start, end, line)
        report.raise_if_any()
        self._check_sizes(lazy)
        report.raise_if_any()
        return self.module

    def _check_sizes(self, lazy: bool) -> None:
        module = self.module

        def refuse(name: str, message: str, hint: str) -> None:
            start = self.symbols[name.partition("::")[0]][1]
            self.report.add(Problem(message, start, start + len(name), hint))

        constants = constant_layout(module)
        if constants.size > _CONSTANT_BYTES:
            sizes = {
                name: item.size
                for name, item in global_variables(module).items()
                if item in constants.offsets
            }
            message = f"`.const` holds {constants.size} bytes; the limit is {_CONSTANT_BYTES}"
            refuse(max(sizes, key=sizes.__getitem__), message, "move tables to `.global`")
        functions = module.functions.values()
        variables = [*module.variables.values(), *(v for f in functions for v in f.variables)]
        everything = place(item for item in variables if item.space == "shared")
        # `a` targets allow as much as the block can have, which the launch checks.
        if lazy or everything.size <= _STATIC_SHARED_BYTES or module.target[-1] in "af":
            return
        for kernel in (function for function in functions if function.is_kernel):
            if (size := shared_layout(module, kernel).size) > _STATIC_SHARED_BYTES:
                message = f"{quoted(kernel.name)} has {size} bytes of static shared memory"
                hint = "ask for more as dynamic shared memory, at the launch"
                refuse(kernel.name, f"{message}; the limit is {_STATIC_SHARED_BYTES}", hint)

    def _is_module_wide(self, start: int, end: int) -> bool:
        return _MODULE_WIDE.search(self.report.text, start, end) is not None

    def _header(self) -> None:
        """ ".version" major.minor ".target" name,+ [".address_size" bits]"""
        tokens, module = self.tokens, self.module
        if not tokens.accept(".version"):
            raise tokens.expected("`.version`", "a PTX module starts as in `.version 8.0`")
        if not (match := re.fullmatch(r"([0-9]{1,9})\.([0-9]{1,9})", tokens.token)):
            raise tokens.expected("a version such as `8.0`")
        module.version = int(match[1]), int(match[2])
        if module.version not in VERSIONS:
            hint = f"the newest version that lanewise reads is {format_version(NEWEST_VERSION)}"
            self.report.add(tokens.problem(f"PTX version {match[0]} is not supported", hint))
            self.report.raise_if_any(PtxVersionError)
        tokens.take()
        if tokens.token != ".target":
            raise tokens.expected("`.target`", "add a line such as `.target sm_90`")
        start = tokens.start
        while tokens.accept(".target"):
            tokens.separated(self._target)
        if not module.target:
            raise tokens.problem_since(start, "`.target` names no architecture", "add `sm_90`")
        if tokens.token == ".address_size":
            self.declarations.take_feature("2.3")
            if tokens.token == "32":
                raise tokens.problem("32-bit addresses are not supported", "compile for 64 bits")
            tokens.expect("64")

    def _target(self) -> None:
        tokens, module = self.tokens, self.module
        name = tokens.token.replace("compute_", "sm_")
        if name in TARGET_OPTIONS:
            module.target_options += (name,)
        elif name not in TARGETS:
            raise tokens.expected("a target", suggestion(name, [*TARGETS, *TARGET_OPTIONS]))
        elif module.version < TARGETS[name]:
            raise tokens.problem(
                f"`{name}` needs `.version {format_version(TARGETS[name])}` or later",
                f"this module says {format_version(module.version)}",
            )
        else:
            module.target = name
        tokens.take()

    def _statement(self) -> None:
        tokens = self.tokens
        linkage = self.declarations.linkage()
        token = tokens.token
        if token in (".entry", ".func"):
            self._function(linkage)
        elif token in STORAGE or token == ".align":
            for declared in self.declarations.declaration(linkage):
                self._variable(declared)
        elif linkage:
            raise tokens.expected("a function or a variable", suggestion(token, _DIRECTIVES))
        elif token == ".file":
            self.declarations.file()
        elif token == ".pragma":
            self.module.pragmas += pragma(tokens)
        elif token == ".alias":
            self._alias()
        elif token == ".section":  # DWARF, which nothing here reads
            tokens.take()
            tokens.take()
            self._braces()
        elif tokens.text.startswith("@@DWARF", tokens.start):
            tokens.move_to(tokens.text.find("\n", tokens.start) + 1 or tokens.limit)
        else:
            raise tokens.expected("a directive such as `.entry`", suggestion(token, _DIRECTIVES))

    def _skip_statement(self, start: int) -> None:
        text, depth = self.report.text, 0
        for match in _BRACE_OR_END.finditer(text, start):
            depth += (match[0] == "{") - (match[0] == "}")
            if depth <= 0 and match[0] in ";}":
                self.tokens.move_to(match.end())
                self.tokens.accept(";")
                return
        self.tokens.move_to(len(text))

    def _braces(self) -> tuple[int, int]:
        """Step over "{" ... "}", and give the span inside."""
        tokens, depth = self.tokens, 0
        if tokens.token != "{":
            raise tokens.expected("`{`")
        for match in _BRACE.finditer(tokens.text, tokens.start):
            depth += (match[0] == "{") - (match[0] == "}")
            if depth == 0:
                start = tokens.end
                tokens.move_to(match.end())
                return start, match.start()
        raise tokens.problem("this `{` is never closed", "is the file cut short?")

    def _variable(self, declared: Declared) -> None:
        new, start = declared.item, declared.start
        end = start + len(new.name)
        if isinstance(new, Register) or new.space in ("param", "local"):
            space = "reg" if isinstance(new, Register) else new.space
            raise Problem(f"a `.{space}` variable must be inside a function", start, end)
        if declared.copies is not None:
            self.report.spend(NUMBERED, declared.copies, start, end)
            for number in range(declared.copies):
                self._variable(Declared(replace(new, name=f"{new.name}{number}"), start))
            return
        old, _ = self.symbols.setdefault(new.name, (new, start))
        if old is new:
            self.module.variables[new.name] = new
        elif not isinstance(old, Variable) or "extern" not in (old.linkage, new.linkage):
            raise Problem(f"{quoted(new.name)} is defined twice", start, end)
        elif old.space != new.space or (old.size and new.size and old.size != new.size):
            raise Problem(f"{quoted(new.name)} differs from its earlier declaration", start, end)
        elif new.linkage != "extern":
            for field in fields(Variable):
                setattr(old, field.name, getattr(new, field.name))
            old.retarget({new: old})

    def _function(self, linkage: str | None) -> None:
        """(".entry" | ".func") head (";" | "{" body "}")"""
        tokens = self.tokens
        new, start = self.declarations.function_head(tokens.take() == ".entry")
        new.linkage = linkage
        if tokens.token not in ("{", ";"):
            raise tokens.expected("`{` or `;`")
        span = None if tokens.accept(";") else self._braces()
        function, _ = self.symbols.setdefault(new.name, (new, start))
        if fault := self._function_fault(new, function, span is not None):
            raise Problem(f"{quoted(new.name)} {fault}", start, start + len(new.name))
        assert isinstance(function, Function)
        self.module.functions[new.name] = function
        if span:
            function.parameters, function.results = new.parameters, new.results
            function.directives |= new.directives
            function.pragmas = new.pragmas
            if linkage or function.linkage == "extern":
                function.linkage = linkage or "visible"
            function.body = []
            self.bodies.append((function, *span))

    def _function_fault(self, new: Function, old: Variable | Function, has_body: bool) -> str:
        if isinstance(old, Variable) or (has_body and (old.is_defined or old.alias_of)):
            return "is defined twice"
        if old is not new and signature(old) != signature(new):
            return "differs from its earlier declaration"
        if new.linkage == "common" or (has_body and new.linkage == "extern"):
            return f"cannot be `.{new.linkage}`" + " and have a body" * (new.linkage == "extern")
        names = [item.name for item in new.parameters + new.results]
        if has_body and len(set(names)) < len(names):
            return "has two parameters of one name"
        limit = 32764 if self.module.version >= (8, 1) else 4352
        if new.is_kernel and (size := parameter_layout(new).size) > limit:
            version = format_version(self.module.version)
            return f"has {size} bytes of parameters, and PTX {version} allows {limit}"
        return ""

    def _alias(self) -> None:
        """ ".alias" name "," name ";" """
        tokens = self.tokens
        start = tokens.start
        self.declarations.take_feature("6.3/30")
        alias = self.declarations.lookup(tokens.name(), start)
        tokens.expect(",")
        target = self.declarations.lookup(tokens.name(), start)
        tokens.expect(";")
        if not (
            isinstance(alias, Function)
            and isinstance(target, Function)
            and not (alias.is_defined or alias.is_kernel or alias.alias_of or target.alias_of)
            and alias is not target
            and signature(alias) == signature(target)
        ):
            hint = "declare the alias, with no body, just as the `.func` that it stands for"
            raise tokens.problem_since(start, "these cannot be an alias and its function", hint)
        alias.alias_of = target
        self.module.aliases[alias.name] = alias

    def _resolve_aliases(self) -> None:
        targets: dict[Variable | Function, Variable | Function] = {}
        for name, alias in self.module.aliases.items():
            target = alias
            while target.alias_of:
                target = target.alias_of
            targets[alias] = alias.alias_of = target
            del self.module.functions[name]
            self.symbols[name] = target, self.symbols[name][1]
        for variable in self.module.variables.values() if targets else ():
            variable.retarget(targets)

    def _body(self, function: Function, start: int, end: int, line: int) -> None:
        function.variables = []
        names = Names(function, self.symbols)
        for item in function.results + function.parameters:
            names.define(item, start)
        function.body = BodyParser(self.report, self.verifier, names, start, end).parse(line)

    def _put_off(self, function: Function, start: int, end: int, line: int) -> None:
        def pending() -> None:
            with self.lock:
                if function.pending:
                    self._body(function, start, end, line)
                    if self.report.problems:
                        function.body = None
                        self.report.raise_if_any()
                    function.pending = None

        function.body, function.pending = None, pending
