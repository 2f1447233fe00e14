"""Kernels that give each instruction every mix of registers, immediates and parameters.

Each mix takes another encoding, and the card refuses some that a disassembler accepts. The mixes
are repeated in a loop, where parameters come from uniform registers.
"""

import re
from itertools import product

from random_kernels.case import BLOB_BYTES, Case

# In a statement, `d` is the result and `a`, `b` and `c` are sources. Their type follows the name.
_INTEGER = """
add.s{n} d{n}, a{n}, b{n}
sub.s{n} d{n}, a{n}, b{n}
add.s{n} %t{n}, a{n}, b{n}; sub.s{n} d{n}, %t{n}, c{n}
sub.s{n} %t{n}, a{n}, b{n}; add.s{n} d{n}, %t{n}, c{n}
mad.lo.s{n} d{n}, a{n}, b{n}, c{n}
mul.hi.s{n} d{n}, a{n}, b{n}
div.u{n} d{n}, a{n}, b{n}
rem.s{n} d{n}, a{n}, b{n}
shl.b{n} %t{n}, a{n}, 3; add.s{n} d{n}, %t{n}, b{n}
shl.b{n} d{n}, a{n}, b32
shr.u{n} d{n}, a{n}, b32
shr.s{n} d{n}, a{n}, b32
and.b32 %t32, b32, 15; shl.b{n} d{n}, a{n}, %t32
and.b{n} %t{n}, a{n}, b{n}; xor.b{n} d{n}, %t{n}, c{n}
and.b{n} %t{n}, a{n}, b{n}; setp.eq.b{n} %q, %t{n}, 0; selp.b32 d32, 5, 7, %q
min.s{n} d{n}, a{n}, b{n}
max.u{n} d{n}, a{n}, b{n}
max.u{n} %t{n}, a{n}, b{n}; min.u{n} d{n}, a{n}, b{n}; sub.u{n} d{n}, %t{n}, d{n}
abs.s{n} d{n}, a{n}
selp.b{n} d{n}, a{n}, b{n}, %p
setp.lt.s{n} %q, a{n}, b{n}; selp.b32 d32, 5, 7, %q
setp.ge.xor.u{n} %q, a{n}, b{n}, !%p; selp.b32 d32, 5, 7, %q
"""
_FLOAT = """
add.rn.f{n} d{n}, af{n}, bf{n}
sub.rz.f{n} d{n}, af{n}, bf{n}
mul.rn.f{n} d{n}, af{n}, bf{n}
fma.rn.f{n} d{n}, af{n}, bf{n}, cf{n}
neg.f{n} %t{n}, bf{n}; fma.rn.f{n} d{n}, af{n}, %t{n}, cf{n}
abs.f{n} %t{n}, cf{n}; fma.rm.f{n} d{n}, af{n}, bf{n}, %t{n}
div.rn.f{n} d{n}, af{n}, bf{n}
abs.f{n} %t{n}, af{n}; sqrt.rn.f{n} d{n}, %t{n}
neg.f{n} d{n}, af{n}
min.f{n} d{n}, af{n}, bf{n}
setp.ltu.or.f{n} %q, af{n}, bf{n}, %p; selp.b32 d32, 5, 7, %q
cvt.rzi.s32.f{n} d32, af{n}
"""
_OTHER = """
mad.wide.s32 d64, a32, b32, c64
mad.wide.u32 d64, a32, b32, c64
mul.wide.s32 d64, a32, b32
prmt.b32 d32, a32, b32, c32
shf.l.wrap.b32 d32, a32, b32, c32
shf.r.clamp.b32 d32, a32, b32, c32
dp4a.s32.u32 d32, a32, b32, c32
fma.rn.f16x2 d32, %a32, %b32, %c32
shfl.sync.bfly.b32 d32, a32, b32, 31, -1
shfl.sync.up.b32 d32, %a32, b32, c32, -1
shfl.sync.down.b32 d32, %a32, b32, c32, -1
"""
STATEMENTS = [
    line
    for text in (*(t.format(n=n) for t in (_INTEGER, _FLOAT) for n in (32, 64)), _OTHER)
    for line in text.strip().splitlines()
]
_IMMEDIATES = {
    "32": ("0", "19", "-77"),
    "64": ("0", "-3", "0x123456789a"),
    "f32": ("0f80000000", "0f40490FDB"),
    "f64": ("0d4004000000000000", "0dC00921FB54442D18"),
}
_SOURCE = re.compile(r"(?<![%.\w])([abc])(f?(?:32|64))\b")
_ARGUMENTS = [2, 21, 0xFFFF_FF85, 0x4020_0000, 0x1234_5678, 0x4004_5678]
_PARAMETERS = {"32": "[p1]", "f32": "[p3]", "64": "[blob+8]", "f64": "[blob+16]"}
_THREADS = 64


def _mixes(statement):
    sources = list(dict.fromkeys(_SOURCE.findall(statement)))
    choices = [[f"%{name}{type}", f"%k{type}", *_IMMEDIATES[type]] for name, type in sources]
    for chosen in product(*choices):
        names = {"".join(source): text for source, text in zip(sources, chosen, strict=True)}
        if not (statement.startswith(("div", "rem")) and chosen[1] in ("0", "0f80000000")):
            yield _SOURCE.sub(lambda match, names=names: names[match[0]], statement)


def case_for(statement):
    bits = 64 if re.search(r"(?<![%\w])d64", statement) else 32
    mixes = [re.sub(r"(?<![%\w])d(32|64)", r"%d\1", mix) for mix in _mixes(statement)]
    stride = 8 * _THREADS
    body = "\n".join(
        f"{mix}; st.global.b{bits} [%out+{stride * at}], %d{bits};" for at, mix in enumerate(mixes)
    )
    size = stride * len(mixes)
    parameters = ", ".join(f".param .b32 p{at}" for at in range(len(_ARGUMENTS)))
    loads = [f"ld.param.b{type[-2:]} %k{type}, {place};" for type, place in _PARAMETERS.items()]
    for at, name in enumerate("abc"):
        loads.append(
            f"ld.global.b64 %{name}64, [%in+{at * 1024}]; cvt.u32.u64 %{name}32, %{name}64;"
            f"cvt.rn.f32.s32 %{name}f32, %{name}32; cvt.rn.f64.s64 %{name}f64, %{name}64;"
        )
    ptx = f""".version 8.0
.target sm_80
.address_size 64
.entry k(.param .b64 in, .param .b64 out, .param .align 8 .b8 blob[{BLOB_BYTES}], {parameters})
{{
.reg .b32 %a32, %b32, %c32, %d32, %t32, %k32, %af32, %bf32, %cf32, %kf32, %turn;
.reg .b64 %a64, %b64, %c64, %d64, %t64, %k64, %af64, %bf64, %cf64, %kf64, %in, %out;
.reg .pred %p, %q;
ld.param.b64 %in, [in]; ld.param.b64 %out, [out]; ld.param.b32 %turn, [p0]; mov.u32 %t32, %tid.x;
mad.wide.u32 %in, %t32, 8, %in; mad.wide.u32 %out, %t32, 8, %out; setp.lt.u32 %p, %t32, 23;
{" ".join(loads)}
{body}
again:
.pragma "nounroll";
add.s64 %out, %out, {size}; add.s32 %a32, %a32, 1; add.s64 %a64, %a64, 1;
add.s32 %b32, %b32, 1; add.s64 %b64, %b64, 1; add.s32 %c32, %c32, 1; add.s64 %c64, %c64, 1;
{" ".join(f"add.s{n} %{x}f{n}, %{x}f{n}, 1;" for x in "abc" for n in (32, 64))}
{body}
sub.s32 %turn, %turn, 1; setp.ne.s32 %q, %turn, 0; @%q bra again;
}}
"""
    return Case([1, 1, 1], [_THREADS, 1, 1], 3 * size, _ARGUMENTS, ptx)
