"""Control flow, and odds and ends."""

from lanewise.ptx.table.rows import op

op("bra{.uni} target:label", "Jump to `target`.")
op("brx.idx{.uni} index:u32, targets:label", "Jump to one of a list of labels.", "6.0/30")
op("call{.uni}", "Call a function. Its arguments and results pass through `.param` variables.")
op("ret{.uni}", "Return to the caller. In a kernel, this ends the thread.")
op("exit", "End the thread.")
op("trap", "End the launch with an error.")
op("brkpt", "Stop for a debugger.", "1.0/11")
op("nanosleep.u32 nanoseconds", "Pause the thread.", "6.2/70")
op("pmevent event:u32=0..15", "Signal a performance counter.", "1.4")
op("pmevent.mask events:u32=0..65535", "Signal several performance counters.", "3.0/20")
op(
    "setmaxnreg.action.sync.aligned.u32 count=24..256..8",
    "Change the registers that the warp owns.",
    "8.0/90a+",
    action="inc dec",
)
