"""Moves and conversions."""

from lanewise.ptx.table.floating import ROUND
from lanewise.ptx.table.integer import INTS, UNTYPED
from lanewise.ptx.table.rows import Binding, op
from lanewise.ptx.types import BITS

op(
    "mov.type d/bare, a/symbol/special/bare",
    "A copy of `a`: a value, a special register or an address.",
    type=f"pred {UNTYPED} {INTS} f32 f64 b128@8.3/70",
)
op(
    "mov.vec.type d*vec, a*vec/special",
    "Copy a vector.",
    vec="v2 v4",
    type=f"{UNTYPED} {INTS} f32 f64",
    where=lambda m: int(m["vec"][1]) * BITS[m["type"]] <= 128,
)
for whole, part in ((16, 8), (32, 16), (32, 8), (64, 32), (64, 16), (128, 64), (128, 32)):
    since = "8.3/70" if whole == 128 else ""
    op(f"mov.b{whole} d, a:b{part}*{whole // part}/special", "Pack, low part first.", since)
    op(f"mov.b{whole} d:b{part}*{whole // part}, a/special", "Unpack, low part first.", since)

_INTEGERS = "u8 s8 " + INTS
_FLOATS = "f16 bf16 f32 f64"
_TO_WHOLE = "rni rzi rmi rpi"
_FP8 = "e4m3x2 e5m2x2"


def _can_overflow(m: Binding) -> bool:
    to, source = m["dtype"], m["atype"]
    if to[0] == source[0]:
        return BITS[to] < BITS[source]
    return to[0] == "u" or BITS[to] <= BITS[source]


def _takes_flags(m: Binding) -> bool:
    types = m["dtype"], m["atype"]
    return ("f32" in types or not m["ftz"]) and not (m["sat"] and "bf16" in types)


def _widens(m: Binding) -> Binding:
    return {"wider": "" if any(word.startswith("bf16") for word in m.values()) else "wider"}


def _brain_words(m: Binding) -> Binding:
    return _widens(m) | {"since": _brain_need(m)}


def _brain_need(m: Binding) -> str:
    if (m["dtype"], m["atype"]) == ("f32", "bf16") and not m["ftz"]:
        return "7.1/80"
    if (m["dtype"], m["atype"]) == ("bf16", "f32") and m["rnd"] in ("rn", "rz") and not m["ftz"]:
        return "7.0/80"
    return "7.8/90" if "bf16" in m.values() else ""


def _convert(rounding: str, doc: str, rnd: str, dtype: str, atype: str) -> None:
    op(
        f"cvt{rounding}{{.ftz}}{{.sat}}.dtype.atype d:dtype/wider, a/wider",
        doc,
        rnd=rnd,
        dtype=dtype,
        atype=atype,
        where=_takes_flags,
        derive=_brain_words,
    )


op(
    "cvt{.sat}.dtype.atype d:dtype/wider, a/wider/special",
    "`a` converted from one integer type to another.",
    dtype=_INTEGERS,
    atype=_INTEGERS,
    where=lambda m: not m["sat"] or _can_overflow(m),
)
_convert(".rnd", "The integer `a` converted to floating point.", ROUND, _FLOATS, _INTEGERS)
_convert(".rnd", "`a` converted to an integer, held in range.", _TO_WHOLE, _INTEGERS, _FLOATS)
for type in _FLOATS.split():
    _convert("{.rnd}", "Round to a whole number, or just copy.", _TO_WHOLE, type, type)
for wide, narrow in (("f64", "f16 bf16 f32"), ("f32", "f16 bf16")):
    _convert(".rnd", "`a` rounded to a narrower format.", ROUND, narrow, wide)
    _convert("", "`a` in a wider format, exactly.", "", wide, narrow)
    _convert(".rnd", "Widen, exactly: the rounding has no effect.", ROUND, wide, "bf16")
for to, source in (("f16", "bf16"), ("bf16", "f16")):
    _convert("{.rnd}", "Round to the other 16-bit format.", ROUND, to, source)
op(
    "cvt.rnd{.relu}{.satfinite@8.1}.dtype.f32 d:dtype/wider, a/wider",
    "Round, with limits.",
    "7.0/80",
    derive=_widens,
    rnd="rn rz",
    dtype="f16 bf16",
    where=lambda m: m["relu"] or m["satfinite"],
)
op(
    "cvt.rnd{.relu}{.satfinite@8.1}.dtype.f32 d:dtype/wider, a/wider, b/wider",
    "Round two numbers; `a` goes high.",
    "7.0/80",
    derive=_widens,
    rnd="rn rz",
    dtype="f16x2 bf16x2",
)
op("cvt.rna{.satfinite@8.1}.tf32.f32 d:tf32, a", "Round to 10 bits of fraction.", "7.0/80")
op("cvt.rnd{.satfinite@8.6/100}{.relu}.tf32.f32 d:tf32, a", "", "7.8/90", rnd="rn rz")
for since in ("7.8/90", "8.1/89"):
    op(
        "cvt.rn.satfinite{.relu}.dtype.f32 d:dtype, a, b",
        "Round two numbers to 8 bits each.",
        since,
        dtype=_FP8,
    )
    op("cvt.rn.satfinite{.relu}.dtype.f16x2 d:dtype, a", "", since, dtype=_FP8)
    op("cvt.rn{.relu}.f16x2.atype d:f16x2, a", "Widen two 8-bit numbers.", since, atype=_FP8)
op(
    "cvt.pack.sat.type.s32 d:u32/wider, a/wider, b/wider",
    "Hold two integers in range and pack them.",
    "6.5/72",
    type="u16 s16",
)
op(
    "cvt.pack.sat.type.s32.b32 d:u32/wider, a:s32/wider, b:s32/wider, c/wider",
    "",
    "6.5/72",
    type="u8 s8 u4@6.5/75 s4@6.5/75 u2@6.5/75 s2@6.5/75",
)
