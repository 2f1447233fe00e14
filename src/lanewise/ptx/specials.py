"""The special registers."""

from typing import NamedTuple

from lanewise.ptx.targets import Need, need


class SpecialRegister(NamedTuple):
    type: str
    vector: int
    need: Need
    doc: str
    narrowest: int  # old code reads some of them with a `mov` of fewer bits


SPECIALS: dict[str, SpecialRegister] = {}


def _special(names: str, type: str, since: str, doc: str, narrowest: int = 0) -> None:
    for name in names.split():
        SPECIALS[name] = SpecialRegister(type, 1, need(since), doc, narrowest)


def _vector(name: str, since: str, doc: str, narrowest: int = 0) -> None:
    SPECIALS[name] = SpecialRegister("u32", 4, need(since), doc, narrowest)
    _special(" ".join(f"{name}.{axis}" for axis in "xyzw"), "u32", since, doc, narrowest)


def _numbered(pattern: str, first: int, stop: int) -> str:
    return " ".join(pattern.format(number) for number in range(first, stop))


_vector("tid", "", "The thread's place in its block: CUDA's `threadIdx`.", 16)
_vector("ntid", "", "The shape of the block: CUDA's `blockDim`.", 16)
_vector("ctaid", "", "The block's place in the grid: CUDA's `blockIdx`.", 16)
_vector("nctaid", "", "The shape of the grid, in blocks: CUDA's `gridDim`.", 16)
_vector("clusterid", "7.8/90", "The cluster's place in the grid.")
_vector("nclusterid", "7.8/90", "The shape of the grid, in clusters.")
_vector("cluster_ctaid", "7.8/90", "The block's place in its cluster.")
_vector("cluster_nctaid", "7.8/90", "The shape of the cluster.")
_special("cluster_ctarank", "u32", "7.8/90", "The block's number in its cluster.")
_special("cluster_nctarank", "u32", "7.8/90", "The number of blocks in the cluster.")
_special("is_explicit_cluster", "pred", "7.8/90", "Whether the launch asked for clusters.")
_special("laneid", "u32", "1.3", "The thread's number in its warp, 0 to 31.")
_special("warpid", "u32", "1.3", "The warp's slot in its multiprocessor.")
_special("nwarpid", "u32", "2.0/20", "The number of warp slots.")
_special("smid", "u32", "1.3", "The multiprocessor's number.")
_special("nsmid", "u32", "2.0/20", "A bound on multiprocessor numbers.")
_special("gridid", "u64", "", "The launch's number in its context.", 16)
_special(
    "lanemask_eq lanemask_le lanemask_lt lanemask_ge lanemask_gt",
    "u32",
    "2.0/20",
    "The lanes whose number compares so with the thread's.",
)
_special("clock", "u32", "", "The low half of the cycle counter.")
_special("clock_hi", "u32", "5.0/20", "The high half of the cycle counter.")
_special("clock64", "u64", "2.0/20", "The cycle counter.")
_special("globaltimer", "u64", "3.1/30", "The time in nanoseconds.")
_special("globaltimer_lo globaltimer_hi", "u32", "3.1/30", "Half of the time in nanoseconds.")
_special(_numbered("pm{}", 0, 4), "u32", "1.3", "A performance counter.")
_special(_numbered("pm{}", 4, 8), "u32", "3.0/20", "A performance counter.")
_special(_numbered("pm{}_64", 0, 8), "u64", "4.0/50", "A performance counter, in full.")
_special(_numbered("envreg{}", 0, 32), "b32", "2.1", "A value that the driver sets.")
_special("total_smem_size", "u32", "4.1/20", "The bytes of shared memory that the block has.")
_special("dynamic_smem_size", "u32", "4.1/20", "The bytes of it that the launch asked for.")
_special("aggr_smem_size", "u32", "8.1/90", "The bytes of it with the reserved part.")
_special(
    " ".join(f"reserved_smem_offset_{part}" for part in ("begin", "end", "cap", "0", "1")),
    "b32",
    "7.6/80",
    "An offset into the shared memory that the system reserves.",
)
_special("current_graph_exec", "u64", "8.0/50", "The device graph being run, or 0.")
