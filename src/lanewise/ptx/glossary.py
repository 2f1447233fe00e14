"""PTX's types, state spaces, modifiers and directives in plain words.

Instructions have their words in `table/`, and special registers in `specials`.
"""

import re

from lanewise.ptx.types import BITS

_SPACES = {
    "global": "Global memory: the card's main memory, which every thread and the host can reach.",
    "shared": "Shared memory: fast, on the chip, and shared by the threads of one block.",
    "shared::cta": "The shared memory of this thread's own block.",
    "shared::cluster": "The shared memory of any block in this cluster.",
    "local": "Local memory: private to a thread, but held in the card's main memory, so slow.",
    "const": "Constant memory: read-only, and fastest when a whole warp reads one address.",
    "param param::entry param::func": "Parameter space: the arguments of a kernel or a function.",
}
_FORMATS = {
    "pred": "A predicate: true or false.",
    "f16": "A 16-bit float: `__half`.",
    "bf16": "A 16-bit float with the range of a 32-bit one: `__nv_bfloat16`.",
    "tf32": "A float with 10 bits of fraction, held in 32 bits, for tensor cores.",
    "f32": "A 32-bit float: `float`.",
    "f64": "A 64-bit float: `double`.",
    "texref samplerref surfref": "A handle for a texture, a sampler or a surface.",
}
_KINDS = {"b": "{} bits of no particular type.", "u": "An unsigned integer of {} bits."}
_KINDS["s"] = "A signed integer of {} bits."
_TESTS = {
    "eq": "equal",
    "ne": "not equal",
    "lt": "less than",
    "le": "less than or equal",
    "gt": "greater than",
    "ge": "greater than or equal",
}
# `opcode.word` is for a word that has a meaning of its own there.
_MODIFIERS = {
    "rn": "Round to the nearest, ties to even. A sum or a product that says so is never fused.",
    "rz": "Round toward zero.",
    "rm": "Round down.",
    "rp": "Round up.",
    "rna": "Round to the nearest, ties away from zero.",
    "rni": "Round to the nearest whole number, ties to even.",
    "rzi": "Round to a whole number, toward zero.",
    "rmi": "Round down to a whole number.",
    "rpi": "Round up to a whole number.",
    "ftz": "Flush to zero: subnormal numbers, the tiniest, count as 0.",
    "noftz": "Keep subnormal numbers.",
    "sat": "Saturate: hold an integer to its type's range, or a float between 0 and 1.",
    "satfinite": "Hold the result to the finite range.",
    "relu": "Replace a negative result by 0.",
    "approx": "A fast approximation, and not the correctly rounded result.",
    "full": "An approximation that holds over the whole range.",
    "lo": "Keep the low half of the product, as `*` does in C.",
    "hi": "Keep the high half of the product.",
    "wide": "Keep the whole product. Compilers use it to turn an index into a 64-bit offset.",
    "cc": "Set the carry flag, for a later `addc`, `subc` or `madc`.",
    "NaN": "Give NaN if either number is one.",
    **{word: f"The test: {test}." for word, test in _TESTS.items()},
    **{f"{word}u": f"The test: {test}, or either is NaN." for word, test in _TESTS.items()},
    "setp.lo set.lo": "The test: less than, unsigned.",
    "ls": "The test: less than or equal, unsigned.",
    "setp.hi set.hi": "The test: greater than, unsigned.",
    "hs": "The test: greater than or equal, unsigned.",
    "num": "The test: neither is NaN.",
    "nan": "The test: either is NaN.",
    **{word: f"Combine by `{word}`." for word in ("and", "or", "xor")},
    "add": "Combine by adding.",
    "min": "Keep the smaller.",
    "max": "Keep the larger.",
    "atom.inc red.inc": "Add 1, and wrap to 0 past a limit.",
    "atom.dec red.dec": "Take 1 away, and wrap to a limit below 0.",
    "exch": "Exchange.",
    "cas": "Compare and swap.",
    "popc": "Count the bits or threads that are set.",
    "shf.l": "Shift left, and keep the high word.",
    "shf.r": "Shift right, and keep the low word.",
    "shf.wrap": "Take the count modulo 32.",
    "shf.clamp": "Hold the count to 32.",
    "to": "From a generic address to one in the state space.",
    "nc": "Through the read-only cache, which does not see this kernel's stores.",
    "volatile": "Never merged with another access, nor left out.",
    "ca": "Cache at every level.",
    "cg": "Cache in L2 only.",
    "cs": "Streaming: the data is likely to be used once.",
    "lu": "The last use of the data.",
    "cv": "Fetch again, and trust no cached copy.",
    "wb": "Write back later.",
    "wt": "Write through to memory.",
    "weak": "With no promise of order to other threads.",
    "relaxed": "Indivisible, but it orders no other access.",
    "acquire": "Later accesses stay after this one.",
    "release": "Earlier accesses stay before this one.",
    "acq_rel": "Earlier accesses stay before this, and later ones after it.",
    "sc": "Sequentially consistent: all threads agree on one order of such fences.",
    "cta": "Among the threads of the block, which PTX calls a CTA.",
    "cluster": "Among the threads of the cluster.",
    "gpu gl": "Among all the threads on the card.",
    "sys": "Among all threads, with the host's and those of other cards.",
    "sync": "Wait until the threads that take part are all here.",
    "aligned": "Every thread of the warp runs this same instruction.",
    "uni": "A promise that all active threads of the warp go the same way.",
    "vote.uni": "Whether all lanes agree.",
    "up": "From a lane with a lower number.",
    "down": "From a lane with a higher number.",
    "bfly": "From the lane whose number is this one's, exclusive-or a mask.",
    "shfl.idx": "From the lane with the given number.",
    "all": "Whether it holds in every lane.",
    "vote.any": "Whether it holds in any lane.",
    "ballot": "One bit for each lane.",
    "async mma_async": "It starts the work, and the thread goes on.",
    "row": "The matrix is stored row by row.",
    "col": "The matrix is stored column by column.",
    "trans": "Transposed.",
}
_PATTERNS = {
    r"v(\d)": "A vector: {} values at once.",
    r"x(\d)": "Matrices at once: {}.",
    r"m(\d+)n(\d+)k(\d+)": "The shape: {0} by {2} times {2} by {1}.",
    r"(\d)d": "Dimensions: {}.",
    r"(L\d)::.*": "A hint for the {} cache.",
    r"e(\d)m(\d)": "A float with {} bits of exponent and {} of fraction.",
}
_DIRECTIVES = {
    "version": "The edition of the PTX language that this text uses. A driver that is older than "
    "the edition refuses it. It says nothing about which GPU is needed: `.target` does.",
    "target": "The oldest GPU whose features this code may use. The driver can compile it for that "
    "GPU and any later one, but for that very GPU alone if the name ends in `a`.",
    "address_size": "The bits in a pointer.",
    "entry": "A kernel: a function that the host can launch.",
    "func": "A function that device code can call.",
    "visible": "Other modules, and the host, can refer to it by name.",
    "extern": "It is defined elsewhere. For a shared array, the launch gives its size.",
    "weak": "Several files may define it, and the linker keeps one.",
    "common": "Several files may declare it, and the linker keeps the largest.",
    "reg": "Declares virtual registers. PTX may use any number of them; the back end fits them "
    "into the at most 255 that a thread has.",
    "align": "The address is a multiple of this many bytes.",
    "ptr": "The parameter is a pointer. The `.align` after it is that of what it points to.",
    "attribute managed": "Managed memory, which the host can use too.",
    "maxntid": "The most threads in a block, from `__launch_bounds__`.",
    "reqntid": "The shape that every block must have.",
    "minnctapersm": "How many blocks should fit on a multiprocessor, from `__launch_bounds__`.",
    "maxnreg": "The most registers that a thread may use.",
    "explicitcluster": "The kernel must be launched in clusters.",
    "reqnctapercluster": "The shape that every cluster must have, in blocks.",
    "maxclusterrank": "The most blocks in a cluster.",
    "noreturn": "The function never returns.",
    "pragma": "A request to the back end, such as not to unroll a loop.",
    "loc": "The file number, line and column of the source that the next instructions come from.",
    "file": "Gives a source file the number that `.loc` uses.",
    "section": "Data for debuggers.",
    "alias": "Another name for a function.",
    "branchtargets": "The labels that an indirect branch can go to.",
    "calltargets": "The functions that an indirect call can go to.",
    "callprototype": "The parameters and results of an indirect call.",
}
UNTYPED_FLOATS = (
    "clang declares, loads and stores floats as plain bits. Where older textbooks have "
    "`.f{0}` and `%{1}1`, it has `.b{0}` and `%{2}1`: the meaning is the same."
)


def _by_word(table: dict[str, str]) -> dict[str, str]:
    return {word: text for words, text in table.items() for word in words.split()}


_WORDS, DIRECTIVES = _by_word(_SPACES | _FORMATS | _MODIFIERS), _by_word(_DIRECTIVES)


def describe(word: str, opcode: str = "") -> str:
    """A word without its dot. Empty if it is only a part of the instruction's name."""
    if not opcode and word in DIRECTIVES:
        return DIRECTIVES[word]
    if text := _WORDS.get(f"{opcode}.{word}") or _WORDS.get(word):
        return text
    if word in BITS and word[0] in _KINDS and word[1:].isdigit():
        return _KINDS[word[0]].format(word[1:])
    if word in BITS and word[-2] == "x":
        return f"{word[-1]} values of `.{word[:-2]}`, packed in one register."
    for pattern, text in _PATTERNS.items():
        if match := re.fullmatch(pattern, word):
            return text.format(*match.groups())
    return ""
