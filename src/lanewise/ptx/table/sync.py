"""Barriers, fences, and what the threads of a warp do together."""

from lanewise.ptx.table.memory import SCOPE, SHARED
from lanewise.ptx.table.rows import op

_BARRIER = "barrier:u32~0..15, threads:u32~0..4096..32"

for name, aligned, since in (("bar", "", ""), ("barrier", "{.aligned}", "6.0/30")):
    head = name + "{.cta@7.8}"
    op(
        f"{head}.sync{aligned} {_BARRIER}?",
        "Wait for the block, or for so many of its threads.",
        since,
    )
    op(
        f"{head}.arrive{aligned} {_BARRIER}",
        "Count toward a barrier without waiting.",
        since or "2.0/20",
    )
    op(
        f"{head}.red.popc{aligned}.u32 d, {_BARRIER}?, {{!}}c:pred",
        "Wait, and count the threads whose `c` is true.",
        since or "2.0/20",
    )
    op(
        f"{head}.red.op{aligned}.pred d, {_BARRIER}?, {{!}}c",
        "Wait, and combine every thread's `c`.",
        since or "2.0/20",
        op="and or",
    )
op("bar.warp.sync members:u32", "Wait for the named lanes.", "6.0/30")
op(
    "barrier.cluster.arrive{.sem}{.aligned}",
    "Count toward the cluster's barrier.",
    "7.8/90",
    sem="release@8.0 relaxed@8.0",
)
op(
    "barrier.cluster.wait{.acquire@8.0}{.aligned}",
    "Wait for the whole cluster to arrive.",
    "7.8/90",
)

op("membar.level", "Order the thread's memory accesses.", "1.4", level="cta gl sys@2.0/20")
op("membar.proxy.alias", "Order accesses made through different addresses.", "7.5/60")
op(
    "fence{.sem}.scope",
    "Order the thread's memory accesses.",
    "6.0/70",
    sem="sc acq_rel acquire release",
    scope=SCOPE,
)
op("fence.mbarrier_init.release.cluster", "Publish the initialisation of mbarriers.", "8.0/90")
for proxy in ("", ".proxy.async::generic"):
    op(
        f"fence{proxy}.acquire.sync_restrict::shared::cluster.cluster",
        "Order accesses to shared memory only.",
        "8.6/90",
    )
    op(f"fence{proxy}.release.sync_restrict::shared::cta.cluster", "", "8.6/90")
op("fence.proxy.alias", "Order accesses made through different addresses.", "7.5/70")
op(
    "fence.proxy.async{.ss}",
    "Order ordinary and asynchronous accesses.",
    "8.0/90",
    ss="global shared::cta shared::cluster",
)
op(
    "fence.proxy.tensormap::generic.release.scope",
    "Publish changes to tensor maps.",
    "8.3/90",
    scope=SCOPE,
)
op(
    "fence.proxy.tensormap::generic.acquire.scope [map], size:u32=128",
    "See changes to a tensor map.",
    "8.3/90",
    scope=SCOPE,
)

_SHUFFLES = "up down bfly idx"
_USE_SYNC = "Use the `.sync` form, which names the lanes that take part."
op(
    "shfl.sync.mode.b32 d[|p]/kept, a, lane, clamp, members:u32",
    "Read `a` from another lane of the warp.",
    "6.0/30",
    mode=_SHUFFLES,
)
op(
    "shfl.mode.b32 d[|p]/kept, a, lane, clamp",
    _USE_SYNC,
    "3.0/30",
    removed="6.4/70",
    mode=_SHUFFLES,
)
op(
    "vote.sync.mode.pred d, {!}a, members:u32",
    "Whether `a` holds in all lanes, in any, or alike.",
    "6.0/30",
    mode="all any uni",
)
op("vote.sync.ballot.b32 d, {!}a:pred, members:u32", "The lanes in which `a` holds.", "6.0/30")
op("vote.mode.pred d, {!}a", _USE_SYNC, "1.2/12", removed="6.4/70", mode="all any uni")
op("vote.ballot.b32 d, {!}a:pred", "", "2.0/20", removed="6.4/70")
op(
    "match.any.sync.type d:u32, a, members:u32",
    "The lanes that have the same value.",
    "6.0/70",
    type="b32 b64",
)
op(
    "match.all.sync.type d:u32[|p], a, members:u32",
    "The lanes, if all have the same value.",
    "6.0/70",
    type="b32 b64",
)
op("activemask.b32 d", "The lanes that run this instruction together.", "6.2/30")
op(
    "redux.sync.op.type d, a, members:u32",
    "Combine the lanes' values.",
    "7.0/80",
    op="add min max",
    type="u32 s32",
)
op("redux.sync.op.b32 d:u32, a:u32, members:u32", "", "7.0/80", op="and or xor")
op("elect.sync d:b32|p, members:u32", "Pick one lane.", "8.0/90")
op(
    "griddepcontrol.action",
    "Let dependent grids start, or wait for earlier ones.",
    "7.8/90",
    action="launch_dependents wait",
)

_NEAR = "cta@8.0 cluster@8.0/90"
_RELEASE = "release@8.0 relaxed@8.6/90"
_ACQUIRE = "acquire@8.0 relaxed@8.6/90"
op(
    "mbarrier.init{.ss}.b64 [barrier], count:u32",
    "Set up an mbarrier for so many arrivals.",
    "7.0/80",
    ss=SHARED,
)
op("mbarrier.inval{.ss}.b64 [barrier]", "Release an mbarrier's memory.", "7.0/80", ss=SHARED)
op(
    "mbarrier.action{.relaxed.scope}{.ss}.b64 [barrier], bytes:u32",
    "Raise or lower the bytes awaited.",
    "8.0/90",
    action="expect_tx complete_tx",
    scope=_NEAR,
    ss=SHARED + " shared::cluster",
)
for name, doc in (
    ("arrive", "Arrive at an mbarrier."),
    ("arrive_drop", "Arrive, and leave for good."),
):
    for words, operands, since in (
        ("", "", "7.0/80"),
        ("", ", count:u32~1..1048575", "7.8/90"),
        (".expect_tx", ", bytes:u32", "8.0/90"),
    ):
        head = f"mbarrier.{name}{words}{{.sem.scope}}"
        op(
            f"{head}{{.ss}}.b64 d:u64/sink, [barrier]{operands}",
            doc,
            since,
            sem=_RELEASE,
            scope=_NEAR,
            ss=SHARED,
        )
        op(
            f"{head}.ss.b64 _, [barrier]{operands}",
            "",
            "8.0/90",
            sem=_RELEASE,
            scope=_NEAR,
            ss="shared::cluster",
        )
    op(
        f"mbarrier.{name}.noComplete{{.release@8.0.cta}}{{.ss}}.b64 "
        "d:u64/sink, [barrier], count:u32~1..1048575",
        "",
        "7.0/80",
        ss=SHARED,
    )
for words, phase in (("", "state:u64"), (".parity@7.1", "parity:u32~0|1")):
    tail = f"{words}{{.sem.scope}}{{.ss}}.b64 d:pred, [barrier], {phase}"
    op(
        f"mbarrier.test_wait{tail}",
        "Whether a phase has ended.",
        "7.0/80",
        sem=_ACQUIRE,
        scope=_NEAR,
        ss=SHARED,
    )
    op(
        f"mbarrier.try_wait{tail}, nanoseconds:u32?",
        "Whether a phase ends within a while.",
        "7.8/90",
        sem=_ACQUIRE,
        scope=_NEAR,
        ss=SHARED,
    )
op(
    "mbarrier.pending_count.b64 d:u32, state:u64",
    "The arrivals that a state still awaited.",
    "7.0/80",
)
