"""What shows a reader what the compiler did: IR text, marked code, pictures, and the report in a browser."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import awkward as ak
import numpy as np
import pytest
import ragged
from command import output_of
from playwright.sync_api import expect, sync_playwright

import tracefuse

SVG = "{http://www.w3.org/2000/svg}"
MARKUP = "</script><img src=x onerror='window.ran=1'>\\N\"]; x -> y */ &amp; {data}\n#error é"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a program's report, or a file. The page may neither fail nor ask for anything else."""
    page, errors, requests = browser.new_page(viewport={"width": 1440, "height": 900}), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    path = tmp_path / "report.html"

    def open_report(program=None, profile=None):
        if program is not None:
            program.report(path, profile)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert (errors, requests) == ([], [path.as_uri()])


def detail(page, name):
    return page.locator(f"dt:text-is('{name}') + dd")


def texts_of(svg):
    return [each.text for each in ElementTree.fromstring(svg).iter() if each.tag in (SVG + "text", SVG + "title")]


def drawn_by_graphviz(dot):
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    return subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, text=True, check=True).stdout


def spread(values, limit):
    scaled = values * limit  # twice
    return np.sqrt(scaled).sum()


def test_ir_text_has_names_types_and_source_lines():
    graph = tracefuse.trace(spread, "n * float32", 2.0)
    text, first = str(graph), spread.__code__.co_firstlineno
    assert "input values: n * float32" in text
    assert re.findall(r"^  # (.*)\n  %\d+: .* = (\w+)", text, re.MULTILINE) == [
        (f"test_reports.py:{first + 1}: scaled = values * limit  # twice", "cast"),
        (f"test_reports.py:{first + 2}: return np.sqrt(scaled).sum()", "sqrt"),
    ]
    assert str(tracefuse.parse(text)) == text == str(tracefuse.parse(text.replace("\n", "\r\n")))
    assert "return np.sqrt(scaled).sum()" in tracefuse.compile(tracefuse.parse(text)).dump("placed")


def test_a_constant_needs_no_guard():
    assert "\nguard" not in str(tracefuse.trace(lambda x: x * 3, "n * int8"))


@pytest.mark.parametrize(("backend", "stage"), [("cpu", "loops"), ("cpu", "llvm"), ("cpu", "asm"), ("cuda", "cuda")])
def test_each_instruction_names_its_node(backend, stage):
    program = tracefuse.compile(tracefuse.trace(spread, "n * float32", 2.0), backend)
    (node,) = re.findall(r"(%\d+): n \* float32 = sqrt", program.dump("placed"))
    marks = re.findall(r"sqrt.*(?:#|;|//) (%\d+)$", program.dump(stage), re.MULTILINE)
    assert set(marks) == {node}


def test_choosing_a_node_of_adl7_shows_its_code(opened):
    function, make, real = ragged.WORKLOADS["adl7"]
    compiled, events = tracefuse.jit(function), make(np.random.default_rng(0), 0.01, real)
    with tracefuse.Profile() as profile:
        compiled(*events)
        compiled(*events)
    page = opened(compiled.program, profile)
    page.locator(".node", has_text="fmod").click()
    expect(detail(page, "Type")).to_have_text(re.compile(r"k\d \* float32"))
    expect(detail(page, "Your line")).to_contain_text("return (a - b + np.pi) % (2 * np.pi) - np.pi")
    expect(detail(page, "Placed")).to_have_text("on cpu, as its operands are on host")
    expect(detail(page, "Time")).to_have_text(re.compile(r"[\d.]+ ms a call, 2 calls"))
    for tab, instruction in [("Loop IR", "= fmod"), ("LLVM", "frem"), ("Assembly", "fmodf")]:
        page.get_by_role("tab", name=tab).click()
        expect(page.locator("#code .own").first).to_be_in_viewport()
        assert instruction in "".join(page.locator("#code .own").all_text_contents())

    detail(page, "Reads").get_by_role("button").first.click()
    expect(page.locator("h2")).to_have_text(re.compile(r"%\d+ add"))
    page.get_by_role("tab", name="Loop IR").click()
    page.locator("#code div", has_text="= fmod").first.click()
    expect(page.locator("h2")).to_have_text(re.compile(r"%\d+ fmod"))
    page.get_by_role("button", name="Overview").click()
    page.locator("#code .line", has_text="ak.concatenate").click()
    expect(detail(page, "Your line")).to_contain_text("concatenate")


def on_two_devices(x):
    return tracefuse.to_host(np.exp(tracefuse.to_device(x + 1))).sum()


def test_back_ends_have_colours_and_transfers_are_marked(opened):
    page = opened(tracefuse.compile(tracefuse.trace(on_two_devices, "n * float32")))
    expect(page.locator("#summary")).to_contain_text("3 kernels · 2 transfers")
    fills = {
        name: page.locator(".node", has_text=name).locator("rect").get_attribute("fill")
        for name in ("add", "to cuda:0", "exp", "reduce.sum")
    }
    assert fills.pop("reduce.sum") == fills["add"]
    assert len(set(fills.values())) == 3
    page.locator(".node", has_text="exp").click()
    expect(detail(page, "Reads")).to_contain_text("to cuda:0")
    page.get_by_role("tab", name="CUDA").click()
    expect(page.locator("#code .own").last).to_contain_text("expf(")
    page.locator(".node", has_text="to host").click()
    expect(detail(page, "Placed")).to_contain_text("from cuda:0 to host")


def test_two_thousand_nodes_can_be_searched_and_walked(opened):
    def long(x):
        for step in range(1000):
            x = np.tanh(x) if step == 990 else x * x + (step + 0.5)
        return x

    page = opened(tracefuse.compile(tracefuse.trace(long, "n * float32")))
    assert page.locator(".node").count() > 2000
    page.get_by_role("searchbox").fill(
        "%" + page.locator(".node", has_text="tanh").locator("title").text_content()[1:].split()[0]
    )
    page.keyboard.press("Enter")
    expect(page.locator(".node.chosen")).to_contain_text("tanh")
    expect(page.locator(".node.chosen")).to_be_in_viewport()
    expect(page.locator("#code .own", has_text="tanh").first).to_be_in_viewport()
    page.locator("#picture").press("ArrowRight")
    expect(page.locator("h2")).to_have_text(re.compile(r"%\d+ multiply"))


def test_the_program_reports_each_step_of_a_stream(opened, tmp_path):
    np.save(tmp_path / "x.npy", np.ones(5_000_000))
    output_of("explain", "max(x - mean(x))", "x=x.npy", "--profile", "--html", "report.html", cwd=tmp_path)
    page = opened()
    expect(page.locator(".group", has_text="each chunk of pass 2 · cpu").first).to_be_attached()
    assert page.locator(".node > text:text-is('x')").count() == 2
    page.locator(".node", has_text="subtract").click()
    expect(detail(page, "Time")).to_contain_text("GB/s")
    expect(page.locator("#code .own").first).to_contain_text("subtract")


def test_kernels_that_share_code_share_one_timing(opened):
    def steps(x):
        for step in range(6):
            x = np.sin(x) * (step + 2) - np.mean(x)
        return x

    with tracefuse.Profile() as profile:
        (compiled := tracefuse.jit(steps))(np.ones(100_000))
    lines = set(
        re.findall(
            r"(?:together with.*?)?[\d.]+ ms.*?\d+%", detail(opened(compiled.program, profile), "Kernels").inner_text()
        )
    )
    assert any(each.startswith("together with 4 others of the same code") for each in lines)
    assert sum(int(re.search(r"(\d+)%", each)[1]) for each in lines) == pytest.approx(100, abs=2)


def counting(x):
    return tracefuse.fori_loop(0, 3, lambda i, y: tracefuse.cond(y.sum() > 0, lambda: y @ y, lambda: y + i), x)


@pytest.mark.parametrize("backend", ["cpu", "cuda", "reference"])
def test_every_node_of_loops_and_routines_can_be_chosen(backend, opened):
    page = opened(tracefuse.compile(tracefuse.trace(counting, "n * n * float64"), backend))
    titles = page.evaluate(
        """() => [...document.querySelectorAll(".node")].map((node) => {
          node.dispatchEvent(new MouseEvent("click", { bubbles: true }));
          return document.querySelector("h2").textContent.split(" ")[1];
        })"""
    )
    assert {"x", "matmul", "loop", "branch", "carried", "add"} <= set(titles)
    assert re.search(r"inside loop %\d+ · .*inside branch %\d+ · ", page.locator("svg").text_content(), re.DOTALL)


@pytest.fixture
def graph_with_markup(tmp_path):
    """Its field, its file's name and its source line all try to be code."""
    source = f"def function(x):\n    return ak.sum(x[{MARKUP!r}] * 2, axis=1)\n"
    path = tmp_path / "<b>\"'\n#error.py"
    path.write_text(source)
    exec(compile(source, str(path), "exec"), names := {"ak": ak, "__name__": "user"})
    return tracefuse.trace(names["function"], ak.Array([[{MARKUP: 1.0}], []]))


def test_users_text_stays_text_in_the_report(graph_with_markup, opened):
    page = opened(tracefuse.compile(graph_with_markup))
    page.locator(".node", has_text="#error").first.click()
    assert page.locator("h2").text_content().endswith("x." + MARKUP)
    page.locator(".node", has_text="multiply").click()
    assert repr(MARKUP) in page.locator(".source").text_content()
    assert (page.locator("img, b").count(), page.locator("script").count(), page.evaluate("window.ran")) == (0, 2, None)


def test_users_text_stays_text_in_pictures_and_ir(graph_with_markup):
    on_one_line = "x." + MARKUP.replace("\n", " ")
    for pictured in (graph_with_markup, tracefuse.compile(graph_with_markup)):
        for svg in (pictured.to_svg(), drawn_by_graphviz(pictured.to_dot())):
            assert any(on_one_line in text for text in texts_of(svg) if text)
    assert str(tracefuse.parse(str(graph_with_markup))) == str(graph_with_markup)


@pytest.mark.parametrize(("backend", "stage"), [("cpu", "llvm"), ("cpu", "asm"), ("cuda", "cuda")])
def test_users_text_never_reaches_generated_code(graph_with_markup, backend, stage):
    assert not re.search("#error|onerror", tracefuse.compile(graph_with_markup, backend).dump(stage))


def test_graphviz_and_notebooks_get_every_node_and_edge():
    graph = tracefuse.trace(spread, "n * float32", 2.0)
    edges = sum(len(re.findall(r"%\d+", each)) for each in re.findall(r"= [\w.]+\((%.*?)\)", str(graph)))
    nodes = len(re.findall(r"^  %\d+:", str(graph), re.MULTILINE))
    for pictured in (graph, tracefuse.compile(graph)):
        drawn = drawn_by_graphviz(pictured.to_dot())
        assert (drawn.count('class="node"'), drawn.count('class="edge"')) == (nodes, edges)
        svg = pictured._repr_svg_()
        assert (svg.count('class="node"'), svg.count("data-from")) == (nodes, edges)
        assert "sqrt" in texts_of(svg)
        assert svg in pictured._repr_html_()


def test_a_jit_function_has_the_program_of_its_last_call(tmp_path):
    compiled = tracefuse.jit(np.negative)
    with pytest.raises(ValueError, match="has not been called yet, so it has no program"):
        compiled.program  # noqa: B018
    for dtype in ["int8", "float32"] * 4:
        compiled(np.ones(3, dtype))
        assert str(compiled.program.graph.input_types[0]) == f"n * {dtype}"
    with pytest.raises(FileNotFoundError, match="gone"):
        compiled.program.report(tmp_path / "gone" / "report.html")
    with pytest.raises(ValueError, match="with partial=True a call runs several programs"):
        tracefuse.jit(np.negative, partial=True).program  # noqa: B018
