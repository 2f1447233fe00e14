"""Integer arithmetic, logic and bit manipulation."""

from lanewise.ptx.table.rows import Binding, op

INTS = "u16 u32 u64 s16 s32 s64"
UNTYPED = "b16 b32 b64"
_WORDS = "u32 s32"
_LONG = "u32 s32 u64 s64"
_CARRIED = "u32 s32 u64@4.3/20 s64@4.3/20"
_NARROW = "u16 u32 s16 s32"
_HALF = "hi lo"
_LIMIT = "clamp wrap"


def _widened(m: Binding) -> Binding:
    return {"double": m["type"][0] + str(2 * int(m["type"][1:]))}


def _dot_sum(m: Binding) -> Binding:
    return {"sum": "u32" if m["atype"] == m["btype"] == "u32" else "s32"}


op("add.type d, a, b", "`a` plus `b`, wrapping on overflow.", type=INTS)
op("add.type d, a, b", "Sums of the two halves.", "8.0/90", type="u16x2 s16x2")
op("add.sat.s32 d, a, b", "Sum, held to the range of the type.")
op("add.cc.type d, a, b", "Sum that sets the carry.", "1.2", type=_CARRIED)
op("addc{.cc}.type d, a, b", "Sum with the carry.", "1.2", type=_CARRIED)
op("sub.type d, a, b", "`a` minus `b`, wrapping on overflow.", type=INTS)
op("sub.sat.s32 d, a, b", "Difference, held to the range of the type.")
op("sub.cc.type d, a, b", "Difference that sets the borrow.", "1.2", type=_CARRIED)
op("subc{.cc}.type d, a, b", "Difference with the borrow.", "1.2", type=_CARRIED)
op("mul.mode.type d, a, b", "`a` times `b`: one half of the product.", mode=_HALF, type=INTS)
op("mul.wide.type d:double, a, b", "`a` times `b`, twice as wide.", type=_NARROW, derive=_widened)
op(
    "mad.mode.type d, a, b, c",
    "`a` times `b` (one half of the product), plus `c`.",
    mode=_HALF,
    type=INTS,
)
op(
    "mad.wide.type d:double, a, b, c:double",
    "`a` times `b`, twice as wide, plus `c`.",
    type=_NARROW,
    derive=_widened,
)
op("mad.hi.sat.s32 d, a, b, c", "The high half of the product plus `c`, held in range.")
op(
    "mad.mode.cc.type d, a, b, c",
    "Multiply-add that sets the carry.",
    "3.0/20",
    mode=_HALF,
    type=_CARRIED,
)
op(
    "madc.mode{.cc}.type d, a, b, c",
    "Multiply-add with the carry.",
    "3.0/20",
    mode=_HALF,
    type=_CARRIED,
)
op("mul24.mode.type d, a, b", "32 bits of the product of 24-bit numbers.", mode=_HALF, type=_WORDS)
op("mad24.mode.type d, a, b, c", "As `mul24`, plus `c`.", mode=_HALF, type=_WORDS)
op("mad24.hi.sat.s32 d, a, b, c")
op("sad.type d, a, b, c", "The distance between `a` and `b`, plus `c`.", type=INTS)
op("div.type d, a, b", "`a` divided by `b`, rounded toward zero.", type=INTS)
op("rem.type d, a, b", "The remainder of `a` divided by `b`.", type=INTS)
op("abs.type d, a", "The magnitude of `a`.", type="s16 s32 s64")
op("neg.type d, a", "Minus `a`.", type="s16 s32 s64")
for name, which in (("min", "smaller"), ("max", "larger")):
    op(
        f"{name}.type d, a, b",
        f"The {which} of `a` and `b`.",
        type=INTS + " u16x2@8.0/90 s16x2@8.0/90",
    )
    op(f"{name}.relu.type d, a, b", f"The {which}, but at least 0.", "8.0/90", type="s32 s16x2")
op(
    "dp4a.atype.btype d:sum, a:atype, b:btype, c:sum",
    "Dot product of four bytes, plus `c`.",
    "5.0/61",
    atype=_WORDS,
    btype=_WORDS,
    derive=_dot_sum,
)
op(
    "dp2a.mode.atype.btype d:sum, a:atype, b:btype, c:sum",
    "Dot product of two halves and two bytes, plus `c`.",
    "5.0/61",
    mode=_HALF,
    atype=_WORDS,
    btype=_WORDS,
    derive=_dot_sum,
)

op("popc.type d:u32, a", "The number of bits set in `a`.", "2.0/20", type="b32 b64")
op("clz.type d:u32, a", "The number of leading zeros in `a`.", "2.0/20", type="b32 b64")
op(
    "bfind{.shiftamt}.type d:u32, a",
    "Place of the highest bit that is not a sign bit.",
    "2.0/20",
    type=_LONG,
)
op("fns.b32 d, mask, base:b32, offset:b32", "Place of the n-th set bit from `base`.", "6.0/30")
op("brev.type d, a", "The bits of `a` in reverse.", "2.0/20", type="b32 b64")
op(
    "bfe.type d, a, start:u32~0..255, length:u32~0..255",
    "The `length` bits of `a` from bit `start`, extended.",
    "2.0/20",
    type=_LONG,
)
op(
    "bfi.type d, a, b, start:u32~0..255, length:u32~0..255",
    "`b` with a bit field replaced by `a`.",
    "2.0/20",
    type="b32 b64",
)
op("szext.mode.type d, a, b:u32", "The low `b` bits, extended.", "7.6/70", mode=_LIMIT, type=_WORDS)
op("bmsk.mode.b32 d, a:u32, b:u32", "A mask of `b` bits from bit `a`.", "7.6/70", mode=_LIMIT)
op(
    "prmt.b32{.mode} d, a, b, c",
    "Four bytes that `c` picks from the eight of `a` and `b`.",
    "2.0/20",
    mode="f4e b4e rc8 ecl ecr rc16",
)

op("and.type d, a, b", "`a` and `b`, bit by bit.", type="pred " + UNTYPED)
op("or.type d, a, b", "`a` or `b`, bit by bit.", type="pred " + UNTYPED)
op("xor.type d, a, b", "Exclusive or of `a` and `b`, bit by bit.", type="pred " + UNTYPED)
op("not.type d, a", "`a` with every bit inverted.", type="pred " + UNTYPED)
op("cnot.type d, a", "1 for zero, and 0 for anything else.", type=UNTYPED)
op(
    "lop3.b32 d, a, b, c, table/wraps=0..255",
    "Any function of three bits, by truth table.",
    "4.3/50",
)
op("lop3.bool.b32 d|p, a, b, c, table/wraps=0..255, q:pred", "", "8.2/70", bool="or and")
op("shl.type d, a, b:u32", "`a` shifted left by `b` bits, at most the width.", type=UNTYPED)
op(
    "shr.type d, a, b:u32",
    "`a` shifted right by `b` bits, at most the width.",
    type=f"{UNTYPED} {INTS}",
)
op(
    "shf.side.mode.b32 d, a, b, c:u32",
    "One word of the pair `b`:`a`, shifted by `c` bits.",
    "3.1/32",
    side="l r",
    mode=_LIMIT,
)
