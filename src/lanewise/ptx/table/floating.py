"""Floating-point arithmetic, and comparison and selection."""

from lanewise.ptx.table.integer import INTS, UNTYPED
from lanewise.ptx.table.rows import Binding, op

ROUND = "rn rz rm rp"
_HALVES = "f16 f16x2"
_BRAINS = "bf16 bf16x2"
_LEGACY = "Say `.approx`, or how to round, as in `.rn`."

for name, doc in (
    ("add", "`a` plus `b`, rounded."),
    ("sub", "`a` minus `b`, rounded."),
    ("mul", "`a` times `b`, rounded."),
):
    op(name + "{.rnd}{.ftz}{.sat}.f32 d, a, b", doc, rnd="rn rz rm@2.0/20 rp@2.0/20")
    op(name + "{.rnd}.f64 d, a, b", rnd=ROUND)
    op(name + "{.rn}{.ftz}{.sat}.type d, a, b", "", "4.2/53", type=_HALVES)
    op(name + "{.rn}.type d, a, b", "", "7.8/90", type=_BRAINS)

op(
    "fma.rnd{.ftz}{.sat}.f32 d, a, b, c",
    "`a` times `b` plus `c`, fused: it is rounded only once.",
    "2.0/20",
    rnd=ROUND,
)
op("fma.rnd.f64 d, a, b, c", "", "1.4/13", rnd=ROUND)
op("fma.rn{.ftz}{.limit}.type d, a, b, c", "", "4.2/53", limit="sat relu@7.0/80", type=_HALVES)
op("fma.rn{.relu}.type d, a, b, c", "", "7.0/80", type=_BRAINS)
op(
    "fma.rn.oob{.relu}.type d, a, b, c",
    "As `fma`, but 0 if a factor is the out-of-bounds NaN.",
    "8.1/90",
    type=f"{_HALVES} {_BRAINS}",
)
op("mad.rnd{.ftz}{.sat}.f32 d, a, b, c", "The same as `fma`.", "2.0/20", rnd=ROUND)
op("mad.rnd.f64 d, a, b, c", rnd=ROUND)
op("mad{.ftz}{.sat}.f32 d, a, b, c", "Say how to round, as in `.rn`.", removed="3.2/20")
op("mad.f64 d, a, b, c", removed="1.4")

op(
    "div.mode{.ftz}.f32 d, a, b",
    "`a` divided by `b`, to within 2 units in the last place.",
    "1.4",
    mode="approx full",
)
op("div.rnd{.ftz}.f32 d, a, b", "`a` divided by `b`, rounded.", "1.4/20", rnd=ROUND)
op("div.rnd.f64 d, a, b", "", "1.4", rnd=ROUND)
op("div.type d, a, b", _LEGACY, removed="1.4", type="f32 f64")
for name, doc in (("rcp", "reciprocal"), ("sqrt", "square root")):
    op(name + ".rnd{.ftz}.f32 d, a", f"The {doc} of `a`, rounded.", "2.0/20", rnd=ROUND)
    op(name + ".rnd.f64 d, a", "", "1.4", rnd=ROUND)
    op(name + ".approx{.ftz}.f32 d, a", f"The approximate {doc} of `a`.", "1.4")
op("rcp.approx.ftz.f64 d, a", "", "2.1/20")
op("rsqrt.approx{.ftz}.f32 d, a", "The approximate reciprocal of the square root of `a`.", "1.4")
op("rsqrt.approx{.ftz@4.0/20}.f64 d, a", "", "1.4")
op("sin.approx{.ftz}.f32 d, a", "The approximate sine of `a`.", "1.4")
op("cos.approx{.ftz}.f32 d, a", "The approximate cosine of `a`.", "1.4")
op("lg2.approx{.ftz}.f32 d, a", "The approximate logarithm of `a` to base 2.", "1.4")
op("ex2.approx{.ftz}.f32 d, a", "2 to the power `a`, approximately.", "1.4")
op("ex2.approx.type d, a", "", "7.0/75", type=_HALVES)
op("ex2.approx.ftz.type d, a", "", "7.8/90", type=_BRAINS)
op(
    "tanh.approx.type d, a",
    "Approximate hyperbolic tangent.",
    "7.0/75",
    type="f32 f16 f16x2 bf16@7.8/90 bf16x2@7.8/90",
)
for name in ("rcp", "sqrt", "rsqrt"):
    op(name + ".type d, a", _LEGACY, removed="1.4", type="f32 f64")
for name in ("sin", "cos", "lg2", "ex2"):
    op(name + ".f32 d, a", "Say `.approx`.", removed="1.4")

for name, doc, since in (
    ("abs", "The magnitude of `a`.", "6.5/53"),
    ("neg", "Minus `a`.", "6.0/53"),
):
    op(name + "{.ftz}.f32 d, a", doc)
    op(name + ".f64 d, a")
    op(name + "{.ftz}.type d, a", "", since, type=_HALVES)
    op(name + ".type d, a", "", "7.0/80", type=_BRAINS)
for name, which in (("min", "smaller"), ("max", "larger")):
    op(
        name + "{.ftz}{.NaN@7.0/80}{.xorsign@7.2/86.abs}.type d, a, b",
        f"The {which} of `a` and `b`; a NaN loses, unless `.NaN`.",
        type="f32 f16@7.0/80 f16x2@7.0/80",
    )
    op(name + "{.NaN}{.xorsign@7.2/86.abs}.type d, a, b", "", "7.0/80", type=_BRAINS)
    op(name + ".f64 d, a, b")
op("copysign.type d, a, b", "`b` with the sign of `a`.", "2.0/20", type="f32 f64")
op(
    "testp.kind.type d:pred, a",
    "Whether the number is of a class.",
    "2.0/20",
    kind="finite infinite number notanumber normal subnormal",
    type="f32 f64",
)

_ORDERED = "eq ne lt le gt ge"
_UNORDERED = "equ neu ltu leu gtu geu num nan"
_COMPARED = f"{UNTYPED} {INTS} f32 f64"
_COMPARISONS = {
    "b": ["eq", "ne"],
    "s": _ORDERED.split(),
    "u": f"{_ORDERED} lo ls hi hs".split(),
    "f": f"{_ORDERED} {_UNORDERED}".split(),
}


def _comparable(m: Binding) -> bool:
    type = m["type"].replace("bf", "f")
    flushes = m["type"] in ("f32", "f16", "f16x2") and m.get("dtype") != "bf16"
    return m["cmp"] in _COMPARISONS[type[0]] and (flushes or not m["ftz"])


def _compare(mnemonic: str, result: str, doc: str, since: str, **words: str) -> None:
    op(
        f"{mnemonic}.type {result}, a, b, {{!}}c:pred?bool",
        doc,
        since,
        removed="",
        where=_comparable,
        derive=None,
        cmp=f"{_ORDERED} lo ls hi hs {_UNORDERED}",
        bool="and or xor",
        **words,
    )


_SETP = "setp.cmp{.bool}{.ftz}"
_compare(
    _SETP, "d:pred[|p]/sink", "Compare `a` with `b`, giving true or false.", "", type=_COMPARED
)
_compare(_SETP, "d:pred/sink", "", "4.2/53", type="f16 bf16@7.8/90")
_compare(_SETP, "d:pred|p", "Compare each half.", "4.2/53", type="f16x2 bf16x2@7.8/90")
for since, results, sources in (
    ("", "u32 s32 f32", _COMPARED),
    ("4.2/53", "f16 bf16@7.8/90", _COMPARED + " f16"),
    ("6.5/53", "u16 s16 u32 s32", "f16 bf16@7.8/90"),
    ("4.2/53", "f16x2 u32@6.5 s32@6.5", "f16x2"),
    ("7.8/90", "bf16x2 u32 s32", "bf16x2"),
):
    _compare(
        "set.cmp{.bool}{.ftz}.dtype",
        "d:dtype",
        "Compare into all ones, or 1.0, or else 0.",
        since,
        dtype=results,
        type=sources,
    )
op("selp.type d, a, b, c:pred", "`a` if `c`, else `b`.", type=_COMPARED)
op(
    "slct{.ftz}.type.ctype d:type, a:type, b:type, c",
    "`a` if `c` is at least 0, else `b`.",
    type=_COMPARED,
    ctype="s32 f32",
    where=lambda m: m["ctype"] == "f32" or not m["ftz"],
)
