"""What the passes make of small kernels."""

import re

import pytest

from lanewise.binary import cubin_reader
from lanewise.errors import UnsupportedError
from lanewise.sass import code, hazards
from lanewise.sass.assemble import assemble_code
from lanewise.sass.backend import schedule
from lanewise.sass.backend.ptxas import compile_text
from lanewise.sass.backend.target import Options
from lanewise.sass.lifter import lift
from lanewise.sass.syntax import format_instruction, parse_instruction
from lanewise.sass.words import Control

LOOP = """again: {pragma} mad.wide.u32 d1, r0, 4, d0; ld.global.u32 r2, [d1]; add.u32 r3, r3, r2;
add.u32 r0, r0, 32; setp.lt.u32 p0, r0, r1; @p0 bra again; st.global.u32 [d0], r3;"""


PRODUCT = """wgmma.fence.sync.aligned;
wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {r4, r5, r6, r7}, d0, d0, 1, 1, 1, 0, 0;
wgmma.commit_group.sync.aligned;"""
SUMS = "v4.u32 [d0], {r4, r5, r6, r7};"


def cubin_of(body, directives="", parameters="", **options):
    text = f""".version 8.0
    .target sm_90a
    .address_size 64
    .entry k(.param .u64 data, .param .u32 count{parameters}) {directives} {{
    .reg .b32 r<200>; .reg .b64 d<9>; .reg .pred p<20>; .shared .align 16 .b32 tile[64];
    ld.param.u64 d0, [data]; ld.param.u32 r1, [count]; mov.u32 r0, %tid.x;
    {body}
    }}"""
    return cubin_reader.read(compile_text(text, "k.ptx", None, Options(**options)).image)


def listing(body, **options):
    (function,) = (cubin := cubin_of(body, **options)).functions
    assert not hazards.check(cubin, function)
    return "\n".join(
        format_instruction(each.instruction) for each in code.decode(function.code, 90)
    )


def opcodes(text):
    return re.findall(r"(?m)^(?:@\S+ )?(\w+)", text)


def test_an_address_is_one_product_and_an_offset():
    text = listing("add.u32 r2, r0, 5; mad.wide.u32 d1, r2, 4, d0; st.global.u32 [d1+8], r0;")
    assert opcodes(text).count("IMAD") == 1 and "IADD3" not in text and "+0x1c]" in text


def test_logic_of_three_inputs_is_one_instruction():
    text = listing("""ld.global.v2.u32 {r2, r3}, [d0]; and.b32 r4, r2, r3; xor.b32 r4, r4, r0;
                   not.b32 r4, r4; st.global.u32 [d0], r4;""")
    assert opcodes(text).count("LOP3") == 1


def test_a_short_branch_becomes_a_guard():
    body = "setp.lt.u32 p0, r0, r1; @p0 st.global.u32 [d0], r0; st.global.u32 [d0+4], r0;"
    assert "BRA" not in listing(body) and "BRA" in listing(body, level=0)


def test_neighbouring_loads_join_only_where_alignment_is_proven():
    loads = "ld.shared.u32 r4, [r2]; ld.shared.u32 r5, [r2+4]; st.global.v2.u32 [d0], {r4, r5};"
    assert "LDS.64" in listing("mov.u32 r2, tile; mad.lo.u32 r2, r0, 8, r2;" + loads)
    assert "LDS.64" not in listing("mov.u32 r2, tile; mad.lo.u32 r2, r0, 4, r2;" + loads)


def test_the_loads_of_several_turns_start_together():
    names = opcodes(listing(LOOP.format(pragma="")))
    assert names.count("LDG") == 4 and "BSSY" in names
    assert opcodes(listing(LOOP.format(pragma='.pragma "nounroll";'))).count("LDG") == 1


def test_a_load_passes_a_store_only_if_they_cannot_overlap():
    body = "st.global.u32 [d0], r0; ld.global.u32 r2, [d0+{}]; st.global.u32 [d0+64], r2;"
    order = [[x for x in opcodes(listing(body.format(at))) if x[-1] == "G"] for at in (0, 4)]
    assert order == [["STG", "LDG", "STG"], ["LDG", "STG", "STG"]]


def test_a_local_array_moves_to_registers_only_if_unrolling_fixes_its_indices():
    body = """.local .align 4 .b32 row[4]; mov.u32 r2, 0; mov.u32 r5, row;
    again: add.u32 r3, r5, r2; st.local.u32 [r3], r2; add.u32 r2, r2, 4; setp.ne.u32 p0, r2, 16;
    @p0 bra again; add.u32 r3, r5, {}; ld.local.u32 r4, [r3]; st.global.u32 [d0], r4;"""
    assert "STL" not in listing(body.format(8)) and "STL" in listing(body.format("r1"))


def test_a_divisors_reciprocal_is_taken_before_the_loop():
    loop = LOOP.format(pragma='.pragma "nounroll"; div.u32 r3, r3, r1;')
    lines = listing(loop).splitlines()
    (start,) = (int(line.split()[-1], 16) // 16 for line in lines if "BRA" in line)
    assert "MUFU" in opcodes("\n".join(lines[:start]))


def test_a_parameter_is_aligned_in_the_bank():
    """The H100 stops at a tensor map that is not, and the parameters start at 0x210."""
    (function,) = cubin_of("", parameters=", .param .align 128 .b8 map[128]").functions
    assert (0x210 + function.parameters[-1].offset) % 128 == 0


def test_warpgroup_products_overlap():
    start = "ld.global.v4.u32 {r4, r5, r6, r7}, [d0];"
    text = listing(f"{start} {PRODUCT} {PRODUCT} wgmma.wait_group.sync.aligned 0; st.global.{SUMS}")
    assert opcodes(text).count("HGMMA") == 2 and text.count("WARPGROUP.DEPBAR") == 1


def test_a_product_whose_sums_are_read_too_soon_is_awaited_at_once():
    text = listing(f"ld.global.v4.u32 {{r4, r5, r6, r7}}, [d0]; {PRODUCT} st.global.{SUMS}")
    assert text.index("HGMMA") < text.index("WARPGROUP.DEPBAR") < text.index("STG")


def test_lea_never_has_a_constant_operand():
    """The H100 stops at one with an illegal instruction."""
    text = listing("""ld.global.u64 d1, [d0]; shl.b64 d1, d1, 3; add.u64 d1, d1, d0;
                   shl.b32 r2, r0, 2; add.u32 r2, r2, r1; st.global.u32 [d1], r2;""")
    assert "LEA" in text and not re.search(r"LEA.*c\[", text)


def test_a_shared_address_holds_the_blocks_rank():
    """Any kernel may be launched in clusters."""
    text = listing("st.shared.u32 [tile+4], r0;")
    assert "SR_CgaCtaId" in text and re.search(r"STS \[UR\d+\+0x404\]", text)


def test_a_wait_for_another_lane_yields():
    assert "YIELD" in listing(
        "a: atom.global.cas.b32 r2, [d0], 0, 1; setp.ne.u32 p0, r2, 0; @p0 bra a;"
    )


@pytest.mark.parametrize(
    ("directives", "options", "most"),
    [(".maxntid 1024", {}, 64), (".maxntid 256 .minnctapersm 8", {}, 32),
     (".maxnreg 40", {}, 40), ("", {"most_registers": 48}, 48)],
)  # fmt: skip
def test_register_limits_hold(directives, options, most):
    body = "".join(f"ld.volatile.global.u32 r{n}, [d0];" for n in range(2, 100))
    body += "".join(f"st.volatile.global.u32 [d0], r{n};" for n in range(2, 100))
    (function,) = cubin_of(body, directives, **options).functions
    assert most - 8 < function.registers <= most and function.frame


def test_a_refusal_names_the_instruction():
    with pytest.raises(UnsupportedError, match=r"k.ptx:7: error: the back end .* `pmevent`"):
        cubin_of("pmevent 1;")
    with pytest.raises(UnsupportedError, match=r"k.ptx:8: .* `atom.shared.cas.b128`"):
        text = "{ .reg .b128 w; mov.b128 w, {d0, d0};\natom.shared.cas.b128 w, [tile], w, w; }"
        compile_text(_with_b128(text), "k.ptx", None, Options())


def _with_b128(body):
    head = ".version 8.3\n.target sm_90\n.address_size 64\n.entry k() {\n.reg .b64 d0;\n"
    return head + ".shared .align 16 .b32 tile[4];\n" + body + "}"


def test_the_lifter_names_what_it_cannot_run():
    cubin = cubin_of("st.global.u32 [d0], r0;")
    cubin.functions[0].code = bytes(16) + cubin.functions[0].code
    with pytest.raises(UnsupportedError, match="at 0x0 of `k`"):
        lift(cubin)


def test_the_entry_comes_first_even_if_a_rare_case_is_certain():
    text = listing("""div.rn.f32 r2, r0, 0f00400001; setp.eq.u32 p0, r1, 0; @p0 bra a;
                   bar.sync 0; a: st.global.u32 [d0], r2;""")
    assert text.index("SR_TID.X") < text.index("BAR")


def test_code_out_of_line_is_traced_in_linear_steps():
    """Each side path starts a load that nothing awaits until the end, and jumps back."""

    def collisions(count):
        main = [x for n in range(count) for x in (f"@P0 BRA `(out{n})", f"back{n}")]
        sides = [x for n in range(count) for x in (f"out{n}", "LDS R4, [R2]", f"BRA `(back{n})")]
        texts = [*main, "MOV R2, R4", "EXIT", *sides]
        items = [text if text.islower() else parse_instruction(text) for text in texts]
        flow, seen = assemble_code(items, 90).flow, []
        flow.traffic.trace([Control()] * len(flow.nodes), lambda *met: seen.append(met), True)
        return len(seen)

    assert collisions(40) < 3 * collisions(20)


def test_a_constant_load_waits_before_it_overwrites_anothers_index():
    """On the H100, one whose lanes have different addresses reads its register again and again."""
    lines = ["LDC R4, c[0x3][R2]", "LDC R2, c[0x3][R2+0x4]", "EXIT"]
    first, second, _ = assemble_code(list(map(parse_instruction, lines)), 90).flow.statements
    assert first.control.read in second.control.awaited


def test_rare_paths_of_one_shape_share_an_order_and_get_the_same_code(monkeypatch):
    loads = "".join(f"ld.global.u32 r{n}, [d0+{512 * n}];" for n in range(2, 42))
    divisions = "".join(
        f"ld.global.u64 d1, [d0+{8 * n}]; mov.b64 d2, {{r{n}, r1}}; div.rn.f64 d3, d1, d2;"
        f"st.global.u64 [d0+{8 * n}], d3;"
        for n in range(2, 8)
    )
    body = (
        loads
        + divisions
        + "".join(f"st.global.u32 [d0+{512 * n + 4}], r{n};" for n in range(2, 42))
    )
    orders, find = [], schedule._thrifty_order
    monkeypatch.setattr(schedule, "_thrifty_order", lambda *a: orders.append(a) or find(*a))
    shared, count = listing(body), len(orders)
    monkeypatch.setattr(schedule, "_shape", lambda block, _: block)
    assert listing(body) == shared and len(orders) > 2 * count
