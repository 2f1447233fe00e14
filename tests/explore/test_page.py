"""The page, in headless Chromium."""

import copy
import re
import signal
import sys

import pytest

from lanewise.tools.explore import html
from lanewise.tools.explore.api import explore
from lanewise.tools.explore.build import build

PATIENCE_MS = 60_000


class Reader:
    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        self.errors, self.requests = [], []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: self.errors.append(error))
        page.on("request", lambda request: self.requests.append(request.url))

    def open(self, text):
        (path := self.folder / "page.html").write_text(text)
        self.page.goto("about:blank")
        self.page.goto(path.as_uri())
        self.settle()
        return self

    def settle(self):
        """A new pane gets its rows in the next frame, once it knows its size."""
        twice = "done => requestAnimationFrame(() => requestAnimationFrame(done))"
        self.page.evaluate(f"new Promise({twice})")

    def row(self, layer, text):
        return self.page.locator(f"[data-layer={layer}] .row", has_text=text).first

    def texts(self, selector):
        return [text.strip() for text in self.page.locator(selector).all_text_contents()]

    def marked(self, layer, mark="partner"):
        return self.texts(f".pane[data-layer={layer}] .row[data-mark={mark}] .text")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    @property
    def chosen(self):
        return self.texts("#chosen .text")[0]

    @property
    def explanation(self):
        return self.page.inner_text("#inspector")


@pytest.fixture
def reader(browser, tmp_path):
    page = browser.new_page(viewport={"width": 1366, "height": 1400})
    yield (result := Reader(page, tmp_path))
    page.close()
    assert result.errors == []


@pytest.fixture
def shown(reader, built):
    return reader.open(html.page([built]))


def test_pointing_lights_up_partners_through_inlining(shown):
    shown.row("ptx", "fma.rn").hover()
    assert shown.marked("source") == ["return square(a) + b;"]
    assert shown.marked("source", "caller") == ["y[i] = norm(x[i], y[i]) / 1.5f;"]
    assert shown.texts("[data-layer=source] .lit") == ["norm", "+"]
    assert [text[:4] for text in shown.marked("sass")] == ["FFMA"]
    assert all(path.get_attribute("d") for path in shown.page.locator(".gutter path").all())

    shown.row("source", "y[i] = norm").hover()
    opcodes = {text.split(".")[0] for text in shown.marked("ptx")}
    assert {"ld", "fma", "div", "st"} <= opcodes and "mad" not in opcodes

    shown.row("sass", "SR_TID.X").hover()
    assert [text.split()[-1] for text in shown.marked("ptx")] == ["%tid.x;"]
    assert shown.marked("source")[0].startswith("int i =")

    shown.page.hover("header")
    assert shown.marked("ptx") == []


def test_explanations(shown):
    for text, words in {
        ".target": "The oldest GPU",
        ".reg .b32": "older textbooks",
        "%ctaid.x": "blockIdx",
        "mad.lo.s32": "low half",
        "0f3FC00000": "The number 1.5",
        "ld.global": "Global memory",
    }.items():
        shown.row("ptx", text).click()
        assert words in shown.explanation
    shown.page.click("#inspector dd button")
    assert shown.chosen.startswith("add.s64")


def test_the_bits_are_the_word(shown, built):
    row = next(row for row in built.kernels[0].sass.rows if "FFMA" in row.text)
    shown.row("sass", "FFMA").click()
    from_the_left = """() => [...document.querySelectorAll(".digits i")]
        .map((bit) => [bit.getBoundingClientRect(), bit.textContent])
        .sort(([a], [b]) => a.y - b.y || a.x - b.x).map(([, digit]) => digit).join("")"""
    assert shown.page.evaluate(from_the_left) == f"{row.word:0128b}"
    chips = shown.texts(".chip")
    assert "opcodeFFMA" in chips and any(
        x.startswith(f"stall{row.word >> 105 & 15} ") for x in chips
    )
    shown.page.locator(".chip", has_text="stall").focus()
    assert "bits 105 to 108" in shown.explanation
    shown.page.locator(".row:has(.awaited)").first.click()
    assert re.search(r"waits for scoreboard\s+\d\s*, held by [A-Z]", shown.explanation)


def test_the_keyboard_reaches_everything(shown):
    shown.press("ArrowDown", "ArrowDown")
    assert shown.chosen.startswith("int i =")
    shown.press("ArrowRight")
    assert "%ctaid.x" in shown.chosen
    shown.press("ArrowRight")
    assert "SR_CTAID.X" in shown.chosen and "opcode" in shown.explanation
    shown.press("/", *"bra $", "Escape")
    assert " bra " in shown.chosen
    shown.press("Enter")
    assert shown.chosen == "ret;"
    shown.press("r")
    assert shown.row("ptx", ".loc").count() == 1 and shown.row("ptx", "_Z5scale").count() == 1
    shown.press("]", "3")
    assert "512 B" in shown.page.inner_text("#headlines")
    assert "Hopper" in shown.page.inner_text("main") and "128 threads" in shown.page.inner_text(
        "main"
    )
    background = "getComputedStyle(document.body).backgroundColor"
    light = shown.page.evaluate(background)
    shown.press("t", "?")
    assert shown.page.is_visible("#keys")
    shown.page.reload()
    assert shown.page.evaluate(background) != light
    assert "512 B" in shown.page.inner_text("#headlines")


def test_the_picker_and_the_flow_graph(shown, built):
    assert shown.texts("#kernel option") == ["scale", "total<128>"]
    shown.row("source", "sum += tile").click()  # which is in the other kernel
    assert shown.page.input_value("#kernel") == "1"
    shown.page.click("text=Flow graph")
    for layer in "PTX", "SASS":
        shown.page.click(f"nav[aria-label=Layer] >> text={layer}")
        shown.page.wait_for_selector(".block .row[data-mark=partner]")
        assert shown.page.locator(".edge.loop").count() == 1


def test_any_flow_graph_is_laid_out_with_no_overlap(shown):
    faults = shown.page.evaluate("""() => {
      let seed = 1, faults = 0;
      const below = (n) => (seed = seed * 48271 % 2147483647) % n;
      const some = (length, make) => Array.from({ length }, make);
      for (let round = 0; round < 300; round++) {
        const sizes = some(1 + below(20), () => ({ width: 50 + below(99), height: 9 }));
        const successors = sizes.map(() => some(below(3), () => below(sizes.length)));
        const { nodes, edges } = layOut(sizes, successors);
        faults += edges.some((edge) => edgePath(edge).includes("NaN"));
        faults += edges.some((edge) => edge.isBack === edge.from.y < edge.to.y);
        faults += nodes.some((a) => nodes.some((b) =>
          a !== b && a.y === b.y && Math.abs(a.x - b.x) < (a.width + b.width) / 2));
      }
      return faults;
    }""")
    assert faults == 0


def test_the_diff(reader, built, folder):
    fast = build([str(folder / "kernels.cu"), "--use_fast_math"])
    reader.open(html.page([built, fast]))
    assert reader.texts("#kernel option") == ["scale (changed)", "total<128> (same)"]
    assert any(text.startswith("div.rn") for text in reader.texts(".removed .text"))
    assert ".ftz" in reader.texts(".added mark")
    assert not any("ld." in text for text in reader.texts(".added, .removed"))
    reader.press("n")
    assert ".ftz" in reader.chosen and "Flush to zero" in reader.explanation
    reader.press("ArrowLeft")
    assert ".ftz" not in reader.chosen
    reader.press("2")
    assert reader.row("ptx", ".ftz").count() == 1
    reader.page.click("#sides >> text=Old")
    reader.settle()
    assert reader.row("ptx", ".ftz").count() == 0


def test_a_diff_opens_on_the_first_change(reader, built, folder):
    fast = build([str(folder / "kernels.cu"), "--use_fast_math"])
    turned = [copy.copy(each) for each in (built, fast)]
    for each in turned:
        each.kernels = each.kernels[::-1]
    reader.open(html.page(turned))
    assert reader.texts("#kernel option") == ["total<128> (same)", "scale (changed)"]
    assert ".ftz" in reader.texts(".added mark")


def test_text_stays_text_and_nothing_is_fetched(shown, folder):
    comment = (folder / "kernels.cu").read_text().splitlines()[1]
    assert shown.row("source", "script").locator(".text").inner_text() == comment
    assert shown.page.title().endswith("lanewise explore")
    shown.press("2", "3", "1")
    assert shown.requests == [(shown.folder / "page.html").as_uri()]


def test_it_works_in_a_notebooks_frame(reader, built):
    reader.open("<iframe sandbox=allow-scripts width=1200 height=700></iframe>")
    reader.page.evaluate("(x) => document.querySelector('iframe').srcdoc = x", html.page([built]))
    frame = reader.page.frame_locator("iframe")
    frame.locator(".row", has_text="SR_TID.X").click()
    assert "threadIdx" in frame.locator("#inspector").inner_text()


def test_a_long_kernel_has_elements_only_for_what_is_in_sight(reader):
    steps = (
        f"add.u32 %r1, %r1, {n};\n" + f"@%p bra $L{n};\n$L{n}:\n" * (n % 50 == 0)
        for n in range(5000)
    )
    head = ".version 8.7\n.target sm_100\n.entry k()\n{\n.reg .pred %p;\n.reg .b32 %r1;\n"
    reader.open(explore(["k.ptx"], text=head + "".join(steps) + "}"))
    assert "no machine code for sm_100" in reader.page.inner_text("[data-layer=sass]")
    assert "-lineinfo" in reader.page.inner_text("#notices")
    reader.press("End", "ArrowUp")
    assert reader.chosen == "add.u32 %r1, %r1, 4999;"
    assert reader.page.locator(".row").count() < 150


def test_counts_stand_beside_the_lines(reader, project, folder):
    project.lanewise("explore", folder / "kernels.cu", "--profile", "--no-open", "-o", "p.html")
    reader.page.goto((project / "p.html").as_uri())
    reader.press("]")
    line = reader.row("source", "sum += tile")
    assert re.match(r"\d+%\d+", line.locator(".counts").text_content())
    line.click()
    assert "4.0-way bank conflicts" in reader.explanation
    reader.press("3")
    assert "1 launch, 2 blocks of 128" in reader.page.inner_text("main")


def test_the_page_follows_each_save(reader, project):
    project.write("k.cu", '#include "value.h"\n__global__ void k(int* p) { *p = VALUE; }')
    command = [sys.executable, "-m", "lanewise", "explore", "k.cu", "--watch", "--no-open"]
    with project.start(*command, "-o", "a #1.html") as process:
        try:
            assert any("waiting for a change" in line for line in process.stderr)
            reader.page.goto((project / "a #1.html").as_uri())
            assert "'value.h' file not found" in reader.page.inner_text("#notices")
            project.write("value.h", "#define VALUE 1234")
            reader.row("ptx", "1234").click()
            project.write("value.h", "#define VALUE oops")
            reader.page.wait_for_selector("#notices .error:has-text('oops')")
            assert "1234" in reader.chosen  # the last good build, with the place kept
            project.write("value.h", "#define VALUE 5678")
            reader.row("ptx", "5678").wait_for()
            assert reader.page.inner_text("#notices") == ""
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT
        finally:
            process.kill()
    assert sorted(x.name for x in project.folder.iterdir()) == ["a #1.html", "k.cu", "value.h"]
