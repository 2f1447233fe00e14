"""Instructions of targets after sm_90a, so that they parse and can be refused by name.

Where a row's operands are `unchecked`, only its modifiers are verified.
"""

from lanewise.ptx.table.floating import ROUND
from lanewise.ptx.table.rows import op

_BLACKWELL = "8.6/100"
_FAMILY = "8.6/100a+"
_SMALL = "e2m1x2 e2m3x2 e3m2x2"
_MIXED = "Single-precision arithmetic on 16-bit inputs."

for name in ("add", "sub", "mul"):
    op(
        name + "{.rnd}{.ftz}.f32x2 d, a, b",
        "Arithmetic on two single-precision numbers at once.",
        _BLACKWELL,
        rnd=ROUND,
    )
op(
    "fma.rnd{.ftz}.f32x2 d, a, b, c",
    "Arithmetic on two single-precision numbers at once.",
    _BLACKWELL,
    rnd=ROUND,
)
for name in ("add", "sub"):
    op(
        name + "{.rnd}{.sat}.f32.type d:f32, a, c:f32",
        _MIXED,
        _BLACKWELL,
        rnd=ROUND,
        type="f16 bf16",
    )
op("fma.rnd{.sat}.f32.type d:f32, a, b, c:f32", _MIXED, _BLACKWELL, rnd=ROUND, type="f16 bf16")
for name in ("min", "max"):
    op(name + "{.ftz}{.NaN}{.abs}.f32 d, a, b, c", "The same of three numbers.", "8.8/100")
op("redux.sync.op{.abs}{.NaN}.f32 d, a, members:u32", "", _FAMILY, op="min max")

_NARROW = "Convert to or from a format of a few bits."
op(
    "cvt.rs{.relu}{.satfinite}.dtype.f32 unchecked",
    "Round at random.",
    "8.7/100a+",
    dtype="f16x2 bf16x2 e4m3x4 e5m2x4 e2m1x4 e2m3x4 e3m2x4",
)
op(
    "cvt.rn.satfinite{.relu}.dtype.atype unchecked",
    _NARROW,
    _FAMILY,
    dtype=_SMALL,
    atype="f32 f16x2@9.1 bf16x2@9.1",
)
op("cvt.rn.satfinite{.relu}.dtype.bf16x2 unchecked", "", "9.1/100a+", dtype="e4m3x2 e5m2x2")
op("cvt.rn{.relu}.f16x2.atype unchecked", "", _FAMILY, atype=_SMALL)
op("cvt.rnd{.satfinite}.ue8m0x2.atype unchecked", "", _FAMILY, rnd="rz rp", atype="f32 bf16x2")
op("cvt.rn.bf16x2.ue8m0x2 unchecked", "", _FAMILY)
op(
    "cvt.rn.satfinite{.relu}{.scaled::n2::ue8m0}.s2f6x2.atype unchecked",
    "",
    "9.1/100a+",
    atype="f32 bf16x2",
)
op("cvt.rn{.satfinite}{.relu}{.scaled::n2::ue8m0}.bf16x2.s2f6x2 unchecked", "", "9.1/100a+")

_GROUP = "cta_group::1 cta_group::2"
op("st.bulk{.weak}{.shared::cta} unchecked", "Fill shared memory with zeros.", _BLACKWELL)
op(
    "st.async{.mmio}.release.scope{.global}.type unchecked",
    "Store without waiting.",
    "8.7/100",
    scope="gpu sys",
    type="b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64",
)
op(
    "red.async{.mmio}.release.scope{.global}.add.type unchecked",
    "Add without waiting.",
    "8.7/100",
    scope="gpu sys cluster",
    type="u32 s32 u64 s64",
)
op(
    "multimem.action{.sem}{.scope}{.global}{.op}{.acc::f16}{.vec}.type unchecked",
    "Access every device's copy of 8-bit numbers.",
    _FAMILY,
    action="ld_reduce st",
    sem="weak relaxed acquire release",
    scope="cta cluster gpu sys",
    op="add min max",
    vec="v2 v4 v8",
    type="e5m2 e5m2x2 e5m2x4 e4m3 e4m3x2 e4m3x4",
)
op(
    "multimem.cp.async.bulk.global.shared::cta.bulk_group{.cp_mask@9.1/100} unchecked",
    "Start a large copy to every device.",
    "9.1/90",
)
op(
    "multimem.cp.reduce.async.bulk.global.shared::cta.bulk_group.op{.noftz}.type unchecked",
    "Start combining a range into every device's copy.",
    "9.1/90",
    op="and or xor add inc dec min max",
    type="f16 bf16 b32 u32 s32 b64 u64 s64 f32 f64",
)
_MODES = "tile::gather4 im2col::w im2col::w::128"
_DIMENSIONS = "1d 2d 3d 4d 5d"
op(
    "cp.async.bulk.tensor.dim.ss.global{.mode}.mbarrier::complete_tx::bytes{.multicast::cluster}"
    "{.group}{.L2::cache_hint} unchecked",
    "Start a tensor copy in a newer mode.",
    _BLACKWELL,
    dim=_DIMENSIONS,
    ss="shared::cta shared::cluster",
    mode=f"tile im2col {_MODES}",
    group=_GROUP,
    where=lambda m: m["group"] or "::" in m["mode"],
)
op(
    "cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group"
    "{.L2::cache_hint} unchecked",
    "",
    _FAMILY,
)
op(
    "cp.async.bulk.prefetch.tensor.dim.L2.global.mode{.L2::cache_hint} unchecked",
    "",
    _FAMILY,
    dim=_DIMENSIONS,
    mode=_MODES,
)
op(
    "clusterlaunchcontrol.try_cancel.async{.shared::cta}.mbarrier::complete_tx::bytes"
    "{.multicast::cluster::all}.b128 unchecked",
    "Take over a cluster that has not started.",
    _BLACKWELL,
)
op(
    "clusterlaunchcontrol.query_cancel.query{.v4}.type.b128 unchecked",
    "Read the answer to `try_cancel`.",
    _BLACKWELL,
    type="pred b32",
    query="is_canceled get_first_ctaid get_first_ctaid::x get_first_ctaid::y get_first_ctaid::z",
)

_TINY = "e4m3 e5m2 e3m2 e2m3 e2m1"
_PACKINGS = "b6x16_p32 b4x16_p64"
_SCALE_VECTORS = "scale_vec::1X scale_vec::2X scale_vec::4X"
op(
    "mma{.sp::ordered_metadata}.sync.aligned.shape.row.col.kind{.block_scale}{.scales}"
    ".dtype.atype.btype.ctype{.stype} unchecked",
    "A matrix product of numbers of a few bits.",
    "8.7/120a+",
    shape="m16n8k32 m16n8k64 m16n8k128",
    kind="kind::f8f6f4 kind::mxf4 kind::mxf4nvf4 kind::mxf8f6f4",
    scales=_SCALE_VECTORS,
    dtype="f16 f32",
    atype=_TINY,
    btype=_TINY,
    ctype="f16 f32",
    stype="ue8m0 ue4m3",
)
op(
    "ldmatrix.sync.aligned.shape.num{.trans}{.ss}.format{.packing} unchecked",
    "Load matrices of bytes.",
    _FAMILY,
    shape="m16n16 m8n16",
    num="x1 x2 x4",
    ss="shared shared::cta",
    format="b8 b8x16",
    packing=_PACKINGS,
)
op(
    "stmatrix.sync.aligned.m16n8.num.trans{.ss}.b8 unchecked",
    "Store matrices of bytes.",
    _FAMILY,
    num="x1 x2 x4",
    ss="shared shared::cta",
)

for text in (
    "alloc.group.sync.aligned{.shared::cta}.b32",
    "dealloc.group.sync.aligned.b32",
    "relinquish_alloc_permit.group.sync.aligned",
    "ld.sync.aligned.shape.num{.pack::16b}.b32",
    "ld.red.sync.aligned.shape.num.op{.abs}{.NaN}.type",
    "st.sync.aligned.shape.num{.unpack::16b}.b32",
    "wait.sync.aligned",
    "cp.group.tile{.warps}{.b8x16.packing}",
    "shift.group.down",
    "mma{.ws}{.sp}.group.kind{.block_scale}{.scales}{.ashift}{.collector}",
    "fence",
    "commit.group.mbarrier::arrive::one{.shared::cluster}{.multicast::cluster}.b64",
):
    op(
        f"tcgen05.{text} unchecked",
        "Tensor memory and its matrix products.",
        _FAMILY,
        group=_GROUP,
        shape="16x64b 16x128b 16x256b 32x32b 16x32bx2",
        num="x1 x2 x4 x8 x16 x32 x64 x128",
        op="min max",
        type="f32 u32 s32",
        wait="wait::ld wait::st",
        tile="128x256b 4x256b 128x128b 64x128b 32x128b",
        warps="warpx2::02_13 warpx2::01_23 warpx4",
        packing=_PACKINGS,
        scales=_SCALE_VECTORS + " block16 block32",
        kind="kind::f16 kind::tf32 kind::f8f6f4 kind::i8 kind::mxf8f6f4 kind::mxf4 kind::mxf4nvf4",
        fence="fence::before_thread_sync fence::after_thread_sync",
        collector=" ".join(
            f"collector::{buffer}::{use}"
            for buffer in ("a", "b0", "b1", "b2", "b3")
            for use in ("fill", "use", "lastuse", "discard")
        ),
    )
