"""Tests of the explorer's JavaScript and CSS in Chromium."""

import io
import itertools
import random
import shutil
import unicodedata

import numpy as np
import pytest
from PIL import Image
from rapidfuzz.distance import OSA

from natmal import Vectors, explore
from natmal.errors import UnknownWordError
from natmal.text.tokenizer import Tokenizer
from natmal.vectors import query

# Chromium makes background requests despite the first flags, so name resolution is disabled too.
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
FLAGS += ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ^NOTFOUND"]
MARKUP_WORDS = ["</script>", "<img src=x>", "<!--<script>", "&amp;", "$script", "__proto__"]
MARKUP_WORDS += ["a\u2028b"]
WORDS = ["king", "kingdom", "viking", "new_york", "strasse", "café", "well-known", "-ing", "-"]
WORDS += ["henry", "guitar", "c++", "c", "a&b=%20#", "="]
WORDS += ["서울", "성공", "학교", "과자", "닭", "달걀", "없다", *MARKUP_WORDS, "\udcff", "x" * 900]
WORDS += [f"w{number}" for number in range(400)]
SMALL_VIEWPORTS = [(390, 664), (320, 568), (320, 454), (360, 340), (568, 320), (844, 340)]

# A canvas has no DOM, so this script records the texts of the latest frame as they are drawn.
RECORD_LABELS_SCRIPT = """
const { fillText, setTransform } = CanvasRenderingContext2D.prototype;
Object.assign(CanvasRenderingContext2D.prototype, {
  setTransform(...args) { window.drawnLabels = {}; setTransform.apply(this, args); },
  fillText(text, x, y) {
    window.drawnLabels[" " + text] = [x, y, this.measureText(text).width];
    fillText.call(this, text, x, y);
  },
});
"""
IS_FULLY_VISIBLE_SCRIPT = """(elements) => elements.map((element) => {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  return [top + 2, bottom - 2].every((y) =>
    element.contains(document.elementFromPoint((left + right) / 2, y)));
})"""


def create_vectors(words, tokenizer="words"):
    matrix = np.random.default_rng(0).normal(size=(len(words), 16))
    return Vectors(words, matrix, tokenizer=Tokenizer(tokenizer))


VECTORS = create_vectors(WORDS)
CASED_VECTORS = create_vectors(
    ["apple", "Apple", "Paris", "pear", "New_York", "Los Angeles", "Straße", ">=", "guitar"],
    "space",
)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("the explorer's page is tested in Chromium, and `chromium` is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture(scope="module")
def pages_by_touch_support(browser):
    pages = {
        has_touch: browser.new_page(reduced_motion="reduce", has_touch=has_touch)
        for has_touch in (False, True)
    }
    for page in pages.values():
        page.add_init_script(RECORD_LABELS_SCRIPT)
    return pages


@pytest.fixture(scope="module")
def default_html():
    return explore(VECTORS, title="<b>$title</b>").html


@pytest.fixture(scope="module")
def cased_html():
    return explore(CASED_VECTORS).html


@pytest.fixture
def open_page(pages_by_touch_support, default_html, tmp_path):
    """Return a function that opens a local page. Any error or request in it fails the test."""
    errors, opened_urls = [], []
    listeners = {
        "pageerror": lambda error: errors.append(error),
        "console": lambda message: errors.append(message.text),
        "request": lambda request: request.url in opened_urls or errors.append(request.url),
    }

    def open_html(html=default_html, viewport=(900, 680), fragment="", has_touch=False):
        path = tmp_path / f"{len(opened_urls)}.html"
        path.write_text(html, encoding="utf-8")
        opened_urls.append(path.as_uri())
        page = pages_by_touch_support[has_touch]
        page.set_viewport_size({"width": viewport[0], "height": viewport[1]})
        page.goto(path.as_uri() + fragment)
        return page

    subscriptions = list(itertools.product(pages_by_touch_support.values(), listeners.items()))
    for page, (event, listener) in subscriptions:
        page.on(event, listener)
    yield open_html
    for page, (event, listener) in subscriptions:
        page.remove_listener(event, listener)
    assert not errors


def wait_for_frame(page):
    for _ in range(2):
        page.evaluate("new Promise(requestAnimationFrame)")


def get_labels(page):
    """Return the center x, center y and width of each text on the map."""
    wait_for_frame(page)
    return {text[1:]: box for text, box in page.evaluate("drawnLabels").items()}


def find_numbered_label(page):
    word, (x, y, _) = next(item for item in get_labels(page).items() if item[0][1:].isdigit())
    return word, x, y


def compute_offset(before, after):
    shared_words = before.keys() & after.keys()
    return np.median([np.subtract(after[word], before[word])[:2] for word in shared_words], axis=0)


def get_options(page):
    return page.locator("#matches bdi").all_text_contents()


def get_suggestions(page):
    return page.locator("#suggestions button").all_text_contents()


def get_results(page):
    cells = page.locator("#results :is(bdi, .score)").all_text_contents()
    return dict(zip(cells[::2], map(float, cells[1::2]), strict=True))


def get_visibility(page, selector):
    """Return, for each match, whether it is on the screen and neither clipped nor covered."""
    return page.locator(selector).evaluate_all(IS_FULLY_VISIBLE_SCRIPT)


def press_keys(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def assert_results(page, vectors, expression):
    """Compare by score, because quantization can reorder words of nearly equal score."""
    terms = query.parse_expression([expression], vectors.words)
    expected = dict(vectors.most_similar(*terms, topn=len(vectors)))
    actual = get_results(page)
    assert list(actual.values()) == pytest.approx(list(expected.values())[:10], abs=0.002)
    assert actual == pytest.approx({word: expected[word] for word in actual}, abs=0.002)


def test_label_click_shows_nearest_neighbors(open_page):
    page = open_page()
    word, x, y = find_numbered_label(page)
    page.mouse.click(x, y)
    assert page.text_content("#heading") == word
    assert_results(page, VECTORS, word)
    assert word in get_labels(page)


def test_back_and_reload_restore_selected_word(open_page):
    page = open_page(fragment="#word=king")
    neighbor = next(iter(get_results(page)))
    page.click("#results button")
    assert page.text_content("#heading") == neighbor
    page.go_back()
    assert page.text_content("#heading") == "king"
    page.reload()
    assert page.text_content("#heading") == "king"


def test_url_stores_analogy_without_enter(open_page):
    page = open_page()
    page.locator("#analogy").press_sequentially("king - w1 + w2")
    fragment = page.url[page.url.index("#") :]
    page.click("#results button")
    page.go_back()
    assert_results(page, VECTORS, "king - w1 + w2")
    page.reload()
    assert_results(page, VECTORS, "king - w1 + w2")
    page = open_page(fragment=fragment)
    assert page.input_value("#analogy") == "king - w1 + w2"
    assert_results(page, VECTORS, "king - w1 + w2")


def test_history_has_one_entry_per_typed_analogy(open_page):
    page = open_page(fragment="#word=guitar")
    page.locator("#analogy").press_sequentially("king - w1")
    page.keyboard.press("Enter")
    page.keyboard.type(" + w2")
    page.go_back()
    assert page.input_value("#analogy") == "king - w1"
    page.go_back()
    assert (page.text_content("#heading"), page.input_value("#analogy")) == ("guitar", "")


def test_clearing_analogy_clears_url(open_page):
    page = open_page(fragment="#analogy=king")
    page.fill("#analogy", "")
    page.reload()
    assert not page.input_value("#analogy")
    assert not get_results(page)


@pytest.mark.parametrize(
    ("fragment", "expression"),
    [
        ("#word=Guitar", "guitar"),
        ("#word=New York", "new_york"),
        ("#word=c++", "c++"),
        ("#word=서울", "서울"),
        ("#analogy=king - w1 + w2", "king - w1 + w2"),
        ("#analogy=king+-+w1+%2B+w2", "king - w1 + w2"),
    ],
)
def test_link_opens_query(open_page, fragment, expression):
    assert_results(open_page(fragment=fragment), VECTORS, expression)


def test_link_ignores_case_in_cased_model(open_page, cased_html):
    assert open_page(cased_html, fragment="#word=Guitar").text_content("#heading") == "guitar"


def test_url_round_trips_reserved_characters(open_page):
    page = open_page()
    page.fill("#search", "a&b=%20#")
    page.keyboard.press("Enter")
    page.reload()
    assert page.text_content("#heading") == "a&b=%20#"


@pytest.mark.parametrize("fragment", ["#word=hen", "#analogy=king - hen"])
def test_link_to_unknown_word_shows_error(open_page, fragment):
    page = open_page(fragment=fragment)
    assert "“hen” is not on this map" in page.text_content("#message")
    assert get_suggestions(page) == ["henry"]
    assert not get_results(page)


@pytest.mark.parametrize(
    ("selector", "text", "corrected_expression"),
    [("#search", "hen", "henry"), ("#analogy", "king - hen + w1", "king - henry + w1")],
)
def test_enter_keeps_unknown_word(open_page, selector, text, corrected_expression):
    page = open_page()
    page.fill(selector, text)
    press_keys(page, "Enter Enter")
    assert page.input_value(selector) == text
    assert page.get_attribute(selector, "aria-invalid") == "true"
    assert "“hen” is not on this map" in page.text_content("#message")
    assert not get_results(page)
    press_keys(page, "ArrowDown Enter")
    assert_results(page, VECTORS, corrected_expression)
    assert page.get_attribute(selector, "aria-invalid") == "false"


@pytest.mark.parametrize(
    "expression", ["king - king", "KING - king", "w1 + w2 + w3 - w1 - w3 - w2"]
)
def test_analogy_with_zero_sum_has_no_results(open_page, expression):
    page = open_page()
    page.fill("#analogy", expression)
    assert "zero vector" in page.text_content("#message")
    assert not page.text_content("#heading")
    assert not get_results(page)


def test_zero_and_duplicate_vectors_have_no_results(open_page):
    vectors = Vectors(["zero", "a", "b", "c"], [[0, 0, 0], [1, 2, 3], [1, 2, 3], [3, 1, 0]])
    page = open_page(explore(vectors).html, fragment="#word=zero")
    assert "no neighbors" in page.text_content("#message")
    assert not get_results(page)
    for expression in ["zero", "a - b"]:
        page.fill("#analogy", expression)
        assert "zero vector" in page.text_content("#message")
        assert not get_results(page)


def test_analogy_uses_command_line_grammar(open_page):
    page = open_page()
    for expression in ["King - w1 + New York", "well-known −w2 +w3", "-ing + -", "- w1", "w1 - ="]:
        page.fill("#analogy", expression)
        assert_results(page, VECTORS, expression)


def test_analogy_accepts_any_unicode_space(open_page):
    page = open_page()
    spaces = [char for char in map(chr, range(0x3001)) if unicodedata.category(char)[0] == "Z"]
    for space in [*spaces, "\t", "\x85", "\u200b", "\ufeff"]:
        page.fill("#analogy", " king - w1 + New York ".replace(" ", space))
        assert page.text_content("#message") == "Nearest to king - w1 + new_york:"


def test_analogy_ignores_case_and_trailing_equals_sign(open_page, cased_html):
    page = open_page(cased_html)
    for text, expression in {
        "paris - Apple": "Paris - Apple",
        "PARIS - apple =": "Paris - apple",
        "new york - APPLE + los\u00a0angeles=": "New_York - apple + Los Angeles",
        "STRASSE － Pear ＋ apple = ?": "Straße - pear + apple",
        "pear - >=": "pear - >=",
        "pear - >= =": "pear - >=",
    }.items():
        page.fill("#analogy", text)
        assert page.text_content("#message") == f"Nearest to {expression}:"
        assert_results(page, CASED_VECTORS, expression)


def test_search_prefers_exact_case_in_cased_model(open_page, cased_html):
    page = open_page(cased_html)
    page.fill("#search", "Apple")
    assert get_options(page) == ["Apple", "apple"]
    with pytest.raises(UnknownWordError):
        CASED_VECTORS.index("paris")
    page.fill("#search", "paris")
    page.keyboard.press("Enter")
    assert page.text_content("#heading") == "Paris"


def test_both_inputs_suggest_spellings(open_page):
    page = open_page()
    typos = {"giutar": "guitar", "gitar": "guitar", "Kingdum": "kingdom", "학고": "학교"}
    for typo, word in typos.items():
        page.fill("#search", typo)
        assert get_options(page)[0] == word
        page.fill("#analogy", f"w1 - {typo} + w2")
        assert get_suggestions(page)[0] == word
        page.click("#suggestions button")
        assert page.input_value("#analogy") == f"w1 - {word} + w2"


def test_completions_do_not_displace_spelling_suggestions(open_page):
    words = [*(f"quen{number}00" for number in range(10)), "queen"]
    page = open_page(explore(create_vectors(words)).html, fragment="#word=quen")
    assert get_suggestions(page) == [*words[:3], "queen"]


def test_edit_distance_matches_rapidfuzz(open_page):
    rng = random.Random(0)
    texts = ["".join(rng.choices("abc", k=rng.randint(0, 6))) for _ in range(2000)]
    pairs = list(itertools.pairwise(texts))
    script = "(pairs) => pairs.map(([a, b]) => Math.min(computeEditDistance(a, b, 2), 3))"
    assert open_page().evaluate(script, pairs) == [min(OSA.distance(*pair), 3) for pair in pairs]


def test_analogy_without_spaces_shows_hint(open_page):
    page = open_page()
    page.fill("#analogy", "king-w1+w2")
    assert "Put spaces around + and -." in page.text_content("#message")
    page.fill("#analogy", "little-known")
    assert "Put spaces" not in page.text_content("#message")


@pytest.mark.parametrize(
    ("top_word", "expected"), [("Queen", ["King - Man + Woman"]), ("Throne", [])]
)
def test_example_analogy_requires_correct_answer(open_page, top_word, expected):
    words = ["King", "Man", "Woman", top_word, *({"Queen", "Throne"} - {top_word})]
    matrix = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, -1, 1], [1, 0, 1]]
    page = open_page(explore(Vectors(words, matrix)).html)
    assert [text for text in get_suggestions(page) if " " in text] == expected


def test_double_click_on_result_navigates_once(open_page):
    page = open_page(fragment="#word=king")
    neighbor = list(get_results(page))[3]
    page.locator("#results button").nth(3).dblclick(delay=30)
    assert page.text_content("#heading") == neighbor
    page.go_back()
    assert page.text_content("#heading") == "king"


def test_double_click_on_label_navigates_once(open_page):
    page = open_page()
    word, x, y = find_numbered_label(page)
    page.mouse.dblclick(x, y, delay=30)
    assert page.text_content("#heading") == word


def test_double_click_on_option_navigates_once(open_page):
    page = open_page(fragment="#word=king")
    page.fill("#search", "w1")
    word = get_options(page)[6]  # This option covers the list of results.
    page.locator("#matches li").nth(6).dblclick(delay=30)
    assert page.text_content("#heading") == word


def test_double_tap_on_result_navigates_once(open_page):
    page = open_page(viewport=(390, 664), fragment="#word=king", has_touch=True)
    neighbor = list(get_results(page))[3]
    box = page.locator("#results button").nth(3).bounding_box()
    session = page.context.new_cdp_session(page)
    start_time = page.evaluate("Date.now()") / 1000
    for event_type, delay in [("Start", 0), ("End", 0.04), ("Start", 0.15), ("End", 0.19)]:
        touch_points = [{"x": box["x"] + 20, "y": box["y"] + 10}] if event_type == "Start" else []
        session.send(
            "Input.dispatchTouchEvent",
            {
                "type": f"touch{event_type}",
                "touchPoints": touch_points,
                "timestamp": start_time + delay,
            },
        )
    wait_for_frame(page)
    assert page.text_content("#heading") == neighbor


def test_double_click_on_zoom_button_zooms_twice(open_page):
    page = open_page()
    page.dblclick("#zoom-in")
    assert page.evaluate("camera.view.scale / camera.fullView.scale") == 4


def test_zoom_adds_labels_without_overlap(open_page):
    page = open_page()
    initial_labels = get_labels(page)
    page.mouse.move(620, 300)
    page.mouse.wheel(0, -200)
    zoomed_labels = get_labels(page)
    assert zoomed_labels.keys() - initial_labels.keys()
    for labels in (initial_labels, zoomed_labels):
        assert len(labels) > 30
        for (x, y, width), (x2, y2, width2) in itertools.combinations(labels.values(), 2):
            assert abs(y - y2) > 14 or abs(x - x2) > (width + width2) / 2


def test_drag_pans_map_without_selecting(open_page):
    page = open_page()
    initial_labels = get_labels(page)
    _, x, y = find_numbered_label(page)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 30, y + 20)
    page.mouse.up()
    assert compute_offset(initial_labels, get_labels(page)) == pytest.approx([30, 20], abs=0.1)
    assert not get_results(page)


def test_search_ranks_exact_then_prefix_then_substring_matches(open_page):
    page = open_page()
    for text, expected in {
        "KING": ["king", "kingdom", "viking"],
        "New Y": ["new_york"],
        "Straß": ["strasse"],
        "cafe": ["café"],
        "ㅎㄱ": ["학교"],
        "zebra": [],
    }.items():
        page.fill("#search", text)
        assert get_options(page) == expected


def test_search_matches_during_korean_composition(open_page):
    page = open_page()
    session = page.context.new_cdp_session(page)
    page.focus("#search")
    for word, composition_states in {
        "과자": ["ㄱ", "고", "과", "괒", "과자"],
        "달걀": ["달", "닭", "달갸"],
        "없다": ["업", "없", "없ㄷ"],
        "서울": ["ㅅ", "서", "성", "서우"],
    }.items():
        for text in composition_states:
            selection = {"selectionStart": len(text), "selectionEnd": len(text)}
            session.send("Input.imeSetComposition", {"text": text, **selection})
            assert page.input_value("#search") == text
            assert word in get_options(page)
    page.dispatch_event("#search", "keydown", {"key": "Enter", "isComposing": True})
    assert not get_results(page)
    page.click("#matches li")
    assert (page.text_content("#heading"), page.input_value("#search")) == ("서울", "")


@pytest.mark.parametrize("tokenizer", ["words", "kiwi", "space"])
def test_find_row_matches_vectors_indices(open_page, tokenizer):
    characters = [
        *"aAßẞςΣİıſᎠꭰéÉ1.'’_-  가ㅋ漢©\u0301\u00ad\u200b\u200d\u3164\ufe0f👍🏽🇰🇷",
        "\u1100\u1161",
    ]
    rng = random.Random(0)
    texts = ["".join(rng.choices(characters, k=rng.randint(1, 5))) for _ in range(1500)]
    words = [*map(Tokenizer(tokenizer).normalize_word, texts[:700]), *texts[700:800]]
    words += [unicodedata.normalize("NFD", word) for word in texts[800:900]]
    vectors = create_vectors(sorted(set(words)), tokenizer)
    page = open_page(explore(vectors).html)
    rows = page.evaluate("(texts) => texts.map((text) => vocabulary.findRow(text) ?? -1)", texts)
    assert dict(zip(texts, rows, strict=True)) == dict(
        zip(texts, vectors.indices(texts).tolist(), strict=True)
    )


@pytest.mark.parametrize("shared_offset", [0, 300])
def test_analogy_scores_match_model_for_extreme_norms(open_page, shared_offset):
    rng = np.random.default_rng(1)
    matrix = rng.normal(size=(200, 300))
    matrix[:, 0] += shared_offset  # One component dominates all rows.
    matrix[2] = matrix[1] + rng.normal(size=300) / 10
    matrix *= 10 ** rng.uniform(-25, 25, (200, 1))
    matrix[[0, 50]] = 0
    vectors = Vectors([f"w{row}" for row in range(200)], matrix)
    page = open_page(explore(vectors).html)
    for expression in ["w3 - w4 + w5", "w1 - w2", "w0 - w6 + w7", "w50 + w3", "- w8 - w9"]:
        page.fill("#analogy", expression)
        assert_results(page, vectors, expression)


@pytest.mark.parametrize("word_count", [1, 2])
def test_page_supports_smallest_vocabularies(open_page, word_count):
    page = open_page(explore(create_vectors(["a", "b"][:word_count])).html)
    assert len(get_labels(page)) == word_count
    page.fill("#analogy", "a")
    assert len(get_results(page)) == word_count - 1


def test_page_escapes_words_and_title(open_page):
    page = open_page()
    assert page.title() == page.text_content("h1") == "<b>$title</b>"
    for word in MARKUP_WORDS:
        page.fill("#search", word)
        assert get_options(page)[0] == word
        page.press("#search", "Enter")
        assert page.text_content("#heading") == word
        assert word in get_labels(page)
    page.fill("#analogy", "<img src=y>")
    assert "<img src=y>" in page.text_content("#message")
    assert page.locator("img, b").count() == 0


def test_keyboard_selects_options_and_results(open_page):
    page = open_page()
    press_keys(page, "/ k i ArrowDown ArrowDown Enter")
    assert page.text_content("#heading") == "kingdom"
    second_neighbor = list(get_results(page))[1]
    press_keys(page, "ArrowDown ArrowDown Enter")
    assert page.text_content("#heading") == second_neighbor
    press_keys(page, "Escape")
    assert not get_results(page)


def test_keyboard_pans_zooms_and_selects_on_map(open_page):
    page = open_page()
    page.focus("#suggestions button:last-child")
    press_keys(page, "Tab 0")
    initial_labels = get_labels(page)
    press_keys(page, "ArrowLeft")
    assert compute_offset(initial_labels, get_labels(page)) == pytest.approx([120, 0], abs=0.1)
    press_keys(page, "+ +")
    assert get_labels(page).keys() - initial_labels.keys()
    press_keys(page, "Enter")
    assert len(get_results(page)) == 10


def test_theme_follows_system_until_toggled(open_page):
    page = open_page()

    def measure_brightness():
        wait_for_frame(page)
        corner = page.screenshot(clip={"x": 890, "y": 0, "width": 1, "height": 1})
        return Image.open(io.BytesIO(corner)).convert("L").getpixel((0, 0))

    assert measure_brightness() > 200
    page.emulate_media(color_scheme="dark")
    assert measure_brightness() < 50
    page.click("#theme")
    assert measure_brightness() > 200
    page.emulate_media(color_scheme="light")


def test_pinch_zooms_and_tap_selects(open_page):
    page = open_page(viewport=(320, 640), has_touch=True)
    top = page.locator("#map").bounding_box()["y"]
    initial_labels = get_labels(page)
    session = page.context.new_cdp_session(page)
    for event_type, offset in [("touchStart", 30), ("touchMove", 90), ("touchEnd", 0)]:
        points = [{"x": 160 + sign * offset, "y": top + 150} for sign in (-1, 1) if offset]
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
    labels = get_labels(page)
    new_words = [word for word in labels if word not in initial_labels]
    word = min(new_words, key=lambda word: abs(labels[word][0] - 160) + abs(labels[word][1] - 150))
    page.touchscreen.tap(labels[word][0], top + labels[word][1])
    assert page.text_content("#heading") == word


def test_phone_layout_fits_long_word(open_page):
    page = open_page(viewport=(320, 640), has_touch=True)
    page.fill("#analogy", "x" * 900)
    boxes = [page.locator(selector).bounding_box() for selector in ("#query", "#map", "#answer")]
    assert {(box["x"], box["width"]) for box in boxes} == {(0, 320)}
    assert sum(box["height"] for box in boxes) == pytest.approx(640)
    assert boxes[1]["height"] > 250
    assert page.evaluate("document.getElementById('answer').scrollWidth") == 320


@pytest.mark.parametrize("viewport", SMALL_VIEWPORTS)
def test_small_screen_shows_error_below_input(open_page, viewport):
    page = open_page(viewport=viewport, has_touch=True)
    page.fill("#analogy", "king - hen")
    input_box, error_box = (page.locator(name).bounding_box() for name in ("#analogy", "#message"))
    assert 0 <= error_box["y"] - (input_box["y"] + input_box["height"]) < 30
    assert get_visibility(page, "#message, #suggestions button") == [True, True]


@pytest.mark.parametrize("viewport", [*SMALL_VIEWPORTS, (1280, 560), (1280, 640)])
def test_small_screen_shows_all_results(open_page, viewport):
    page = open_page(viewport=viewport, fragment="#analogy=king - w1 + w2", has_touch=True)
    assert get_visibility(page, "#results button") == [True] * 10
    assert get_visibility(page, "#toolbar button") == [True] * 4


def test_short_screen_scrolls_to_last_option(open_page):
    page = open_page(viewport=(568, 220))
    page.fill("#search", "w")
    page.keyboard.press("ArrowUp")
    assert get_visibility(page, "#matches li")[7]


def test_page_works_in_notebook_iframe(open_page):
    frame = open_page(f'<meta charset="utf-8">{explore(VECTORS)._repr_html_()}').frames[1]
    frame.fill("#search", "서울")
    frame.press("#search", "Enter")
    assert_results(frame, VECTORS, "서울")
    frame.fill("#analogy", "king - w1")
    assert_results(frame, VECTORS, "king - w1")
