"""A thread that waits for another lets it run, however the wait is written."""

import pytest
from device.driving import run

TEMPLATE = """
.visible .entry k(.param .u64 memory) {{
    .reg .b32 %t, %b, %v; .reg .b64 %flag; .reg .pred %leads, %last, %p;
    .shared .u32 seen;
    ld.param.u64 %flag, [memory]; mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x;
    setp.eq.u32 %leads, %t, 0; setp.eq.u32 %last, %b, 2;
    {}
    red.global.add.u32 [%flag+4], 1;
    ret;
}}"""
RAISE = "@%last st.volatile.global.u32 [%flag], 1;"

WAITS = {
    "one_thread_polls_and_tells_its_block": f"""{RAISE}
        again: @%leads ld.volatile.global.u32 %v, [%flag];
        @%leads st.shared.u32 [seen], %v;
        bar.sync 0;
        ld.shared.u32 %v, [seen];
        bar.sync 0;
        setp.eq.u32 %p, %v, 0;
        @%p bra again;""",
    "the_block_votes_on_what_it_polled": f"""{RAISE}
        again: ld.volatile.global.u32 %v, [%flag];
        setp.eq.u32 %p, %v, 0;
        bar.red.or.pred %p, 0, %p;
        @%p bra again;""",
    "a_fence_in_place_of_volatile": f"""{RAISE}
        again: membar.gl;
        ld.global.u32 %v, [%flag];
        setp.eq.u32 %p, %v, 0;
        @%p bra again;""",
    "a_limit_on_its_patience": f"""{RAISE}
        mov.u32 %t, 0;
        again: ld.volatile.global.u32 %v, [%flag];
        setp.ne.u32 %p, %v, 0;
        @%p bra done;
        nanosleep.u32 0;
        add.s32 %t, %t, 1; setp.lt.u32 %p, %t, 1000000;
        @%p bra again;
        ret;
        done:""",
    "a_long_wait_with_a_limit": f"""{RAISE}
        mov.u32 %t, 0;
        again: ld.volatile.global.u32 %v, [%flag];
        setp.ne.u32 %p, %v, 0;
        @%p bra done;
        {"mad.lo.u32 %b, %b, %b, %t; " * 40}
        add.s32 %t, %t, 1; setp.lt.u32 %p, %t, 1000000;
        @%p bra again;
        st.shared.u32 [seen], %b;
        ret;
        done:""",
    "a_swap_that_is_retried_until_there_is_something_to_take": """
        @%last red.global.add.u32 [%flag], 3;
        mov.u32 %v, 0;
        again: mov.u32 %t, %v;
        max.s32 %b, %t, 1; sub.s32 %b, %b, 1;
        atom.global.cas.b32 %v, [%flag], %t, %b;
        setp.ne.u32 %p, %v, %t; setp.eq.or.u32 %p, %t, 0, %p;
        @%p bra again;""",
    "a_search_for_a_free_lock": """
        .reg .b64 %lock;
        again: add.s32 %t, %t, 1; and.b32 %t, %t, 1;
        mad.wide.u32 %lock, %t, 4, %flag;
        atom.global.cas.b32 %v, [%lock+8], 0, 1;
        setp.ne.u32 %p, %v, 0;
        @%p bra again;
        st.global.u32 [%lock+8], 0;""",
    "a_semaphore_that_gives_its_ticket_back": """
        again: atom.global.add.u32 %v, [%flag], 1;
        setp.lt.u32 %p, %v, 2;
        @%p bra enter;
        atom.global.add.u32 %v, [%flag], -1;
        bra again;
        enter: atom.global.add.u32 %v, [%flag], -1;""",
}


@pytest.mark.parametrize("name", WAITS)
def test_every_thread_gets_through(name):
    script = f"""
        import signal
        signal.alarm(60)
        start()
        memory = upload(bytes(16))
        launch(kernel({TEMPLATE.format(WAITS[name])!r}), memory, grid=3, block=64)
        print(word(memory + 4))"""
    assert run(script, LANEWISE_THREADS="1")[0] == "192\n"
