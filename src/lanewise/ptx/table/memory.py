"""Loads, stores, atomics and addresses."""

from lanewise.ptx.table.rows import Binding, op
from lanewise.ptx.types import BITS

SHARED = "shared shared::cta@7.8/30"
SCOPE = "cta gpu sys cluster@7.8/90"
HINT = "L2::cache_hint@7.4/80"
PREFETCH = "L2::64B@7.4/75 L2::128B@7.4/75 L2::256B@7.4/80"
_VISIBLE = f"global {SHARED} shared::cluster@7.8/90"  # to other threads
_TYPES = "b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64 b128@8.3/70"
_EVICT = " ".join(
    f"L1::{policy}@7.4/70"
    for policy in ("evict_normal", "evict_unchanged", "evict_first", "evict_last", "no_allocate")
)
_EVICT_L2 = "L2::evict_normal@8.8/100 L2::evict_first@8.8/100 L2::evict_last@8.8/100"


def _bits(m: Binding) -> int:
    return int(m.get("vec", "")[1:] or 1) * BITS[m["type"]]


def _is_legal_access(m: Binding) -> bool:
    """Cache controls, and 256 bits at once, are for global memory."""
    controls = m.get("hint") or m.get("prefetch") or m.get("cop", "").startswith("L1")
    if (controls or _bits(m) == 256) and m["ss"] not in ("", "global"):
        return False
    if _bits(m) == 256:
        return m["type"] != "b128"
    return _bits(m) <= 128 and not m.get("l2") and (m.get("vec") != "v8" or "op" in m)


def _access_need(m: Binding) -> Binding:
    if _bits(m) == 256:
        return {"since": "8.8/100"}
    if m["type"] == "b128" and m.get("scope") == "sys":
        return {"since": "8.4"}
    return {"since": "" if m["ss"] else "2.0/20"}


def _access(text: str, doc: str, since: str, ss: str, cop: str = "", sem: str = "") -> None:
    op(
        text,
        doc,
        since,
        where=_is_legal_access,
        derive=_access_need,
        ss=ss,
        sem=sem,
        scope=SCOPE,
        cop=f"{cop} {_EVICT}",
        l2=_EVICT_L2,
        hint=HINT,
        prefetch=PREFETCH,
        vec="v2 v4 v8",
        type=_TYPES,
    )


_LOAD = "{.vec}.type d*vec/wider, [a]"
_STORE = "{.vec}.type [a], b*vec/wider"
_POLICY = ", policy:u64?hint"
_PRIVATE = "local param param::func@8.3"
_access(
    "ld{.weak@6.0/70}{.ss}{.cop}{.l2}{.hint}{.prefetch}" + _LOAD + _POLICY,
    "Load from the address `a`.",
    "",
    f"{_VISIBLE} {_PRIVATE} const param::entry@8.3",
    "ca cg cs lu cv",
)
_access(
    "ld.volatile{.ss}{.prefetch}" + _LOAD,
    "Load from the address `a`, every time.",
    "1.1",
    _VISIBLE + " local@9.1",
)
_access(
    "ld.sem.scope{.ss}{.cop}{.l2}{.hint}{.prefetch}" + _LOAD + _POLICY,
    "Load, ordered with other threads' accesses.",
    "6.0/70",
    _VISIBLE,
    sem="relaxed acquire",
)
_access(
    "ld.ss{.cop}.nc{.l2}{.hint}{.prefetch}" + _LOAD + _POLICY,
    "Load from the address `a`, which the kernel does not change.",
    "3.1/32",
    "global",
    "ca cg cs",
)
_access(
    "ld.mmio.relaxed.sys{.ss}.type d/wider/bare, [a]", "Load from a device.", "8.2/70", "global"
)
op(
    "ldu{.ss}" + _LOAD,
    "Load from an address that the whole warp shares.",
    "2.0",
    ss="global",
    vec="v2 v4",
    type=_TYPES,
    where=lambda m: _bits(m) <= 128,
)
_access(
    "st{.weak@6.0/70}{.ss}{.cop}{.l2}{.hint}" + _STORE + _POLICY,
    "Store `b` at the address `a`.",
    "",
    f"{_VISIBLE} {_PRIVATE}",
    "wb cg cs wt",
)
_access(
    "st.volatile{.ss}" + _STORE,
    "Store `b` at the address `a`, every time.",
    "1.1",
    _VISIBLE + " local@9.1",
)
_access(
    "st.sem.scope{.ss}{.cop}{.l2}{.hint}" + _STORE + _POLICY,
    "Store, ordered with other threads' accesses.",
    "6.0/70",
    _VISIBLE,
    sem="relaxed release",
)
_access("st.mmio.relaxed.sys{.ss}.type [a], b/wider/bare", "Store to a device.", "8.2/70", "global")

# Each operation that `atom` and `red` share, with its types.
_UPDATES = (
    (".op", "and or xor", "b32 b64@3.1/32"),
    (".op", "add", "u32 s32 u64 f32@2.0/20 f64@5.0/60"),
    (".op", "inc dec", "u32"),
    (".op", "min max", "u32 s32 u64@3.1/32 s64@3.1/32"),
    (".op.noftz", "add", "f16@6.3/70 f16x2@6.2/60 bf16@7.8/90 bf16x2@7.8/90"),
)


def _atomic(text: str, doc: str, since: str, ops: str, types: str, ss: str = _VISIBLE) -> None:
    opcode, _, rest = text.partition(".")
    orders = "relaxed release" + " acquire acq_rel" * (opcode == "atom")
    op(
        f"{opcode}{{.sem}}{{.scope}}{{.ss}}.{rest}",
        doc,
        since,
        where=lambda m: _bits(m) <= 128 and _is_legal_access(m),
        derive=_access_need,
        sem=" ".join(f"{order}@6.0/70" for order in orders.split()),
        scope="cta@5.0/60 gpu@5.0/60 sys@5.0/60 cluster@7.8/90",
        ss=ss,
        op=ops,
        hint=HINT,
        vec="v2 v4 v8",
        type=types,
    )


for name, doc, scalar, vector in (
    (
        "atom",
        "Update memory at `a` with `b` in one step, and give its old value.",
        "d/sink, ",
        "d*vec/sink, ",
    ),
    ("red", "Update memory at `a` with `b` in one step.", "", ""),
):
    for words, ops, types in _UPDATES:
        _atomic(f"{name}{words}{{.hint}}.type {scalar}[a], b{_POLICY}", doc, "1.1", ops, types)
    for words, ops, types in (
        (".op", "add", "f32"),
        (".op.noftz", "add min max", "f16 bf16 f16x2 bf16x2"),
    ):
        _atomic(
            f"{name}{words}{{.hint}}.vec.type {vector}[a], b*vec{_POLICY}",
            "Update each item of a vector in one step.",
            "8.1/90",
            ops,
            types,
            "global",
        )
_atomic(
    "atom.op{.hint}.type d/sink, [a], b" + _POLICY,
    "Swap with memory.",
    "1.1",
    "exch",
    "b32 b64 b128@8.3/90",
)
_atomic(
    "atom.op.type d/sink, [a], b, c",
    "Store `c` if memory holds `b`; give the old value.",
    "1.1",
    "cas",
    "b16@6.3/70 b32 b64 b128@8.3/90",
)

_MULTIMEM_UPDATES = (
    (".op", "and or xor", "b32 b64"),
    (".op", "add", "u32 s32 u64"),
    (".op", "min max", "u32 s32 u64 s64"),
    (".op{.vec}", "add", "f32 f64"),
    (".op{.vec}", "add", "f16 bf16 f16x2 bf16x2"),
)


def _multimem(text: str, doc: str, orders: str, ops: str, types: str) -> None:
    def is_legal(m: Binding) -> bool:
        ordered = m["sem"] not in ("", "weak")
        fits = 32 <= _bits(m) <= 128 and not (m.get("vec") and m["type"] == "f64")
        return fits and ordered == bool(m["scope"])

    name, _, rest = text.partition(" ")
    vector = "*vec" if "vec" in rest else ""
    operands = f"d{vector}, [a]" if name == "ld_reduce" else f"[a], b{vector}"
    op(
        f"multimem.{name}{{.sem}}{{.scope}}{{.ss}}{rest}.type {operands}",
        doc,
        "8.1/90",
        where=is_legal,
        sem=orders,
        scope=SCOPE,
        ss="global",
        op=ops,
        vec="v2 v4 v8",
        type=types,
    )


_GATHER = "Load from every device's copy, and combine the values."
for words, ops, types in _MULTIMEM_UPDATES:
    _multimem(f"red {words}", "Update every device's copy.", "relaxed release", ops, types)
for words, ops, types in (
    *_MULTIMEM_UPDATES,
    (".op{.vec}", "min max", "f16 bf16 f16x2 bf16x2"),
    (".op.acc::f32@8.2{.vec}", "add", "f16 bf16 f16x2 bf16x2"),
):
    _multimem(f"ld_reduce {words}", _GATHER, "weak relaxed acquire", ops, types)
for words, types in (("", "b32 b64 u32 u64 s32 s64"), ("{.vec}", "f16 bf16 f16x2 bf16x2 f32 f64")):
    _multimem(f"st {words}", "Store to every device's copy.", "weak relaxed release", "", types)

op(
    "prefetch{.ss}.level [a]",
    "Bring a line into a cache.",
    "2.0/20",
    ss="global local",
    level="L1 L2",
)
op("prefetch{.ss}.level [a]", "", "7.4/80", ss="global", level="L2::evict_last L2::evict_normal")
op("prefetch{.ss}.tensormap [a]", "Bring a tensor map into its cache.", "8.0/90", ss="const param")
op("prefetchu.L1 [a]", "Bring a line into the uniform cache.", "2.0/20")
op(
    "applypriority{.ss}.L2::evict_normal [a], size:u32=128",
    "Reset a line's priority in the cache.",
    "7.4/80",
    ss="global",
)
op(
    "discard{.ss}.L2 [a], size:u32=128",
    "Let the cache drop a line unwritten.",
    "7.4/80",
    ss="global",
)
_PRIMARY = "L2::evict_last L2::evict_normal L2::evict_first L2::evict_unchanged"
_SECONDARY = "L2::evict_first L2::evict_unchanged"
op(
    "createpolicy.range{.ss}.primary{.secondary}.b64 d:u64, [a], first:u32, total:u32",
    "Make a cache policy.",
    "7.4/80",
    ss="global",
    primary=_PRIMARY,
    secondary=_SECONDARY,
)
op(
    "createpolicy.fractional.primary{.secondary}.b64 d:u64, fraction:f32?",
    "",
    "7.4/80",
    primary=_PRIMARY,
    secondary=_SECONDARY,
)
op("createpolicy.cvt.L2.b64 d:u64, property:u64", "", "7.4/80")

_WINDOWS = f"{_VISIBLE} local const@3.1 param@7.7/70 param::entry@8.3/70"
_SIZES = "u32 u64"
_POWERS_OF_TWO = "|".join(str(1 << power) for power in range(24))
for type in ("u64", "u32"):
    op(
        f"isspacep.ss d:pred, a:{type}",
        "Whether a generic address is in a state space.",
        "2.0/20",
        ss=_WINDOWS,
    )
op(
    "cvta.ss.type d, a/symbol",
    "The generic address for `a`, which is one in a state space.",
    "2.0/20",
    ss=_WINDOWS,
    type="u64",
)
op(
    "cvta.to.ss.type d, a",
    "The address in a state space for the generic address `a`.",
    "2.0/20",
    ss=_WINDOWS,
    type="u64",
)
op(
    "mapa{.shared::cluster}.type d, a/symbol, rank:u32",
    "The same shared address in another block of the cluster.",
    "7.8/90",
    type=_SIZES,
)
op(
    "getctarank{.shared::cluster}.type d:u32, a/symbol",
    "The block of the cluster that owns a shared address.",
    "7.8/90",
    type=_SIZES,
)
op("stacksave.type d", "The stack pointer.", "7.3/52", type=_SIZES)
op("stackrestore.type a/register", "Set the stack pointer.", "7.3/52", type=_SIZES)
op(
    f"alloca.type d, size, align:u32={_POWERS_OF_TWO}?",
    "Take local memory from the stack.",
    "7.3/52",
    type=_SIZES,
)
