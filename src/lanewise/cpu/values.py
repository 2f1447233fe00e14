"""Holds each SSA value in the cheapest form that its shape allows: scalars, or a vector."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from lanewise.cpu import runtime
from lanewise.cpu.arithmetic import Arithmetic, number
from lanewise.cpu.divergence import Divergence
from lanewise.cpu.geometry import Geometry
from lanewise.cpu.masks import Masks
from lanewise.cpu.shapes import Level, Shape, stays_in_order
from lanewise.cpu.target import InstructionSet
from lanewise.cpu.text import Hole, Unit, Writer, literal, vector_type
from lanewise.ssa.ir import Site, Value, signed
from lanewise.ssa.operations import are_disjoint

CONTEXT = "%context"
_FIXED_INPUTS = ("const", "kernel_argument", "device_address")
_LONGEST_STEP = 1 << 29  # past which a sum might come into a small space only by wrapping


class Values:
    """A value that is not varying has a base for each row, or one for all. Its vector is made
    only where it is needed."""

    def __init__(
        self,
        unit: Unit,
        shapes: Divergence,
        geometry: Geometry,
        isa: InstructionSet,
        is_hot: bool,
    ) -> None:
        self.shapes, self.geometry, self.isa = shapes, geometry, isa
        self.is_hot = is_hot  # whether longer code is worth its compile time
        self.writer = writer = Writer(unit)
        self.width = geometry.width
        self.masks = Masks(writer, isa, geometry.width)
        self.scalars, self.vectors = Arithmetic(writer, 0), Arithmetic(writer, geometry.width)
        self.gang, self.block_x = "0", ""  # the scheduler sets these as it opens its loops
        self._bases: dict[Value, list[str]] = {}
        self._vectors: dict[Value, str | Callable[[], str]] = {}
        self._hoisted: dict[object, str] = {}
        self._displacements: dict[str, tuple[str, int]] = {}  # `i32` sums with a constant
        self._fixed: set[Value] = set()

    def site(self, site: Site | None, what: str) -> int | str:
        sites = self.writer.unit.sites
        sites.append(f"{what} at {site.place}" if site else what)
        return len(sites) - 1

    def once(self, key: object, make: Callable[[], str]) -> str:
        """Computes something when the run of blocks starts."""
        if key not in self._hoisted:
            with self.writer.into(self.writer.prologue):
                self._hoisted[key] = make()
        return self._hoisted[key]

    def is_fixed(self, value: Value) -> bool:
        """Whether it is the same for the whole run of blocks, and so is computed at its start."""
        if value.op == "state":
            return bool(value.attr != "block_x")
        return value.op in _FIXED_INPUTS or value in self._fixed

    def hoisting(self, is_fixed: bool) -> AbstractContextManager[None]:
        return self.writer.into(self.writer.prologue) if is_fixed else nullcontext()

    @contextmanager
    def apart(self) -> Iterator[Hole]:
        outer, self._hoisted = self._hoisted, {}
        with self.writer.apart() as body:
            yield body
        self._hoisted = outer

    def each_gang(self, body: Callable[[], None]) -> None:
        writer = self.writer
        if self.geometry.gangs == 1:
            with writer.scope():
                body()
            return
        counter = writer.variable("i32", "0")
        with writer.loop() as again:
            gang = self.gang = writer.read(counter)
            body()
            writer.write(counter, following := writer.let(f"add nuw nsw i32 {gang}, 1"))
            again.append(writer.let(f"icmp ne i32 {following}, {self.geometry.gangs}"))

    def field_address(self, name: str, context: str = CONTEXT) -> str:
        return self.writer.offset(context, getattr(runtime.Context, name).offset)

    def field(self, name: str, type_: str = "i64") -> str:
        def load() -> str:
            return self.writer.let(f"load {type_}, ptr {self.field_address(name)}")

        return self.once((name, type_), load)

    def element(self, bits: int) -> str:
        return self.masks.element if bits == 1 else f"i{bits}"

    def type(self, bits: int) -> str:
        return vector_type(self.width, self.element(bits))

    def base_count(self, shape: Shape) -> int:
        return self.geometry.rows if shape.level is Level.ROW else 1

    def is_uniform(self, value: Value) -> bool:
        return self.shapes.is_uniform(value)

    def set_bases(self, value: Value, bases: list[str]) -> None:
        self._bases[value] = bases

    def set_vector(self, value: Value, vector: str | Callable[[], str]) -> None:
        """A function is called at the first use on each path."""
        self._vectors[value] = vector

    def scalar(self, value: Value) -> str:
        return self.bases(value)[0]

    def wide(self, bits: int, address: str) -> str:
        """As an `i64`. With a sign, a constant can be added afterwards, where it costs nothing."""
        if bits == 64:
            return address
        root, step = self._displacements.get(address, (address, 0))
        wide = self.writer.pure(f"sext i32 {root} to i64")
        return self.writer.pure(f"add i64 {wide}, {step}") if step else wide

    def bases(self, value: Value, count: int = 0) -> list[str]:
        bases = self._bases[value] if value.block else self._input(value)
        return bases * count if len(bases) < count else bases

    def _input(self, value: Value) -> list[str]:
        if value.op == "const":
            return [number(value.attr, value.bits)]
        if value.op == "lane":
            return [str(start) for start in range(0, self.width, self.geometry.row)]
        if value.op == "gang":
            return [self.gang]
        if value.op == "state" and value.attr == "block_x" and self.block_x:
            return [self.block_x]
        if value.op == "state":
            return [self.field(value.attr, f"i{value.bits}")]
        table, offset = (
            ("symbols", 8 * value.attr) if value.op == "device_address" else ("param", value.attr)
        )
        start, writer = self.field(table, "ptr"), self.writer

        def load() -> str:
            return writer.let(f"load i{value.bits}, ptr {writer.offset(start, offset)}, align 1")

        return [self.once(value, load)]

    def vector(self, value: Value) -> str:
        shape, writer = self.shapes[value], self.writer
        if shape.level is not Level.LANE and not shape.wrap:
            return self._spread(self.bases(value), shape.offsets, value.bits)
        held = self._vectors[value]
        if isinstance(held, str):
            return held
        if held not in writer.known:
            vector = held()
            writer.known[held] = vector
        return writer.known[held]

    def _spread(self, bases: list[str], offsets: tuple[int, ...], bits: int) -> str:
        if bits == 1:
            return self.masks.from_rows(bases, offsets)
        writer, element = self.writer, f"i{bits}"
        lanes = len(offsets) or self.width // len(bases)
        rows = []
        for base in bases:
            row = writer.splat(lanes, element, base)
            if offsets:
                steps = literal((number(offset, bits) for offset in offsets), element)
                row = writer.pure(f"add <{lanes} x {element}> {row}, {steps}")
            rows.append(row)
        return writer.concatenate(lanes, element, rows * (self.width // lanes // len(rows)))

    def define(self, value: Value) -> None:
        """Emits a pure operation."""
        shape = self.shapes[value]
        if shape.level is Level.LANE:
            self._vectors[value] = self._widen(value)
            return
        count = self.base_count(shape)
        op = "add" if value.op in ("or", "xor") and are_disjoint(*value.args) else ""
        rows = zip(*(self.bases(arg, count)[:count] for arg in value.args), strict=True)
        if all(map(self.is_fixed, value.args)):
            self._fixed.add(value)
        with self.hoisting(value in self._fixed):
            self._bases[value] = [self.scalars.compute(value, list(args), op) for args in rows]
        step = signed(value.args[1].known or 0, 32) if (value.op, value.bits) == ("add", 32) else 0
        if 0 < abs(step) < _LONGEST_STEP:
            roots = zip(self._bases[value], self.bases(value.args[0], count), strict=False)
            self._displacements.update((base, (root, step)) for base, root in roots)
        if shape.wrap:
            self._vectors[value] = lambda: self._widen(value)

    def _widen(self, value: Value) -> str:
        writer, masks, type_ = self.writer, self.masks, self.type(value.bits)
        if value.op == "select":
            condition, a, b = value.args
            if self.is_uniform(condition):
                test = f"i1 {self.scalar(condition)}"
            else:
                test = f"{masks.flags} {masks.to_flags(self.vector(condition))}"
            if value.bits > 1:
                return self.vectors.select(value, test, self.vector(a), self.vector(b))
            return writer.pure(f"select {test}, {type_} {self.vector(a)}, {type_} {self.vector(b)}")
        args = [self.vector(arg) for arg in value.args]
        if value.bits == 1 and value.op in ("and", "or"):
            return (masks.both if value.op == "and" else masks.either)(*args)
        if value.bits == 1 and value.op == "xor":
            if value.args[1].known:
                return masks.opposite(args[0])
            return writer.pure(f"xor {type_} {args[0]}, {args[1]}")
        if value.args[0].bits == 1:
            args = [masks.to_flags(arg) for arg in args]
        result = self.vectors.compute(value, args)
        if value.bits == 1:
            result = masks.from_flags(result)
            if value.op in ("eq", "ult", "slt"):
                self._summarise(value, result)
        return result

    def _summarise(self, test: Value, mask: str) -> None:
        """When lanes that run in order are compared with one number, the first and last decide."""
        writer, bits = self.writer, test.args[0].bits
        is_left = self.shapes[test.args[1]].spread is not Level.LANE
        run, bound = test.args if is_left else test.args[::-1]
        shape = self.shapes[run]
        if self.shapes[bound].spread is Level.LANE or shape.wrap or not stays_in_order(run, shape):
            return
        low, high = min(shape.offsets), max(shape.offsets)
        if test.op == "eq" and len(set(shape.offsets)) <= high - low:
            return
        count = max(self.base_count(shape), self.base_count(self.shapes[bound]))
        any_on, all_on = "false", "true"
        for base, other in zip(self.bases(run, count), self.bases(bound, count), strict=True):
            ends = [writer.pure(f"add i{bits} {base}, {offset}") for offset in (low, high)]
            if test.op == "eq":
                lane = writer.pure(f"sub i{bits} {other}, {ends[0]}")
                some, every = writer.pure(f"icmp ule i{bits} {lane}, {high - low}"), "false"
            else:
                pairs = (
                    [(end, other) for end in ends] if is_left else [(other, e) for e in ends[::-1]]
                )
                some, every = (writer.pure(f"icmp {test.op} i{bits} {a}, {b}") for a, b in pairs)
            any_on = writer.pure(f"or i1 {any_on}, {some}")
            all_on = writer.pure(f"and i1 {all_on}, {every}")
        self.masks.summarise(mask, any_on, all_on)

    def forms(self, value: Value, shape: Shape) -> list[str]:
        """The value as a phi or a slot of this shape holds it."""
        if shape.level is Level.LANE:
            return [self.vector(value)]
        return self.bases(value, self.base_count(shape))

    def form_types(self, bits: int, shape: Shape) -> list[str]:
        return (
            [self.type(bits)]
            if shape.level is Level.LANE
            else [f"i{bits}"] * self.base_count(shape)
        )

    def set_forms(self, value: Value, forms: list[str]) -> None:
        if self.shapes[value].level is Level.LANE:
            self._vectors[value] = forms[0]
        else:
            self._bases[value] = forms

    def spill(self, vector: str, bits: int) -> Callable[[str], str]:
        """Puts a vector on the stack. Gives a function that reads a lane of it."""
        writer, type_ = self.writer, vector_type(self.width, f"i{bits}")
        array = writer.storage(type_)
        writer.do(f"store {type_} {vector}, ptr {array}")
        return lambda lane: writer.let(
            f"load i{bits}, ptr {writer.let(f'getelementptr i{bits}, ptr {array}, i64 {lane}')}"
        )

    def by_lane(self, value: Value) -> Callable[[str], str]:
        """For use inside a loop over lanes that starts next."""
        if self.is_uniform(value):
            return lambda _: self.scalar(value)
        if value.bits > 1:
            return self.spill(self.vector(value), value.bits)
        read = self.spill(self.masks.in_memory(self.vector(value)), 32)
        return lambda lane: self.writer.let(f"trunc i32 {read(lane)} to i1")

    def fail_if(self, condition: str, fault: int, site: int | str) -> None:
        writer = self.writer
        writer.unit.define("declare void @fail(ptr, i64, i64) noreturn cold nounwind")
        failing, onward = writer.name("fail"), writer.name("onward")
        writer.branch(condition, failing, onward, rare=True)
        writer.start(failing)
        writer.do(f"call void @fail(ptr {CONTEXT}, i64 {fault}, i64 {site})")
        writer.do("unreachable")
        writer.start(onward)
