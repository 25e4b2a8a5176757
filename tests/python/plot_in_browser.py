"""Opens pages of `silt plot` in headless Chromium, and checks what they show.

`std-io/cli/tests/silt/plot.rs` makes the pages, and passes their folder.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

HOSTILE = "</script><img src=x onerror=alert(1)><!--"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

# Keeps the text that is drawn on each canvas since it was last cleared.
RECORD_TEXT = """
const context = CanvasRenderingContext2D.prototype, { fillText, clearRect } = context;
context.clearRect = function (...all) { this.canvas.texts = []; clearRect.apply(this, all); };
context.fillText = function (...all) { this.canvas.texts.push(all[0]); fillText.apply(this, all); };
"""

# The pixels in the plotting area that are tinted like a colour of the style sheet.
PIXELS = """([index, name]) => {
  const { ctx, bbox: { left, top, width, height } } = [...figures.values()][index].plot;
  const wanted = [1, 3, 5].map((at) => parseInt(colour(name).slice(at, at + 2), 16));
  // Chromium warns if one canvas is read again and again.
  const copy = new OffscreenCanvas(width, height).getContext("2d");
  copy.drawImage(ctx.canvas, -left, -top);
  const { data } = copy.getImageData(0, 0, width, height), found = [];
  for (let at = 0; at < data.length / 4; at++) {
    if (data[4 * at + 3] > 20 && wanted.every((part, i) => Math.abs(data[4 * at + i] - part) < 24))
      found.push([(at % width) / width, Math.floor(at / width) / height]);
  }
  return found.flat().join(" ");
}"""


class Page:
    """A browser tab, and all that went wrong in it."""

    def __init__(self, tab, folder):
        self.tab, self.folder, self.problems, self.url = tab, folder, [], None
        tab.add_init_script(RECORD_TEXT)
        tab.on("console", lambda message: self.problems.append(message.text))
        tab.on("pageerror", lambda error: self.problems.append(error.stack))
        tab.on("dialog", lambda dialog: (self.problems.append("a dialog"), dialog.dismiss()))
        tab.on("request", lambda sent: sent.url == self.url or self.problems.append(sent.url))

    def open(self, name):
        self.url = (self.folder / f"{name}.html").as_uri()
        self.tab.goto(self.url)
        self.settle()

    def settle(self):
        for _ in range(2):
            self.tab.evaluate("new Promise(requestAnimationFrame)")

    def texts(self, selector):
        return self.tab.locator(selector).all_text_contents()

    def plot(self, index, expression):
        return self.tab.evaluate(f"[...figures.values()][{index}].plot.{expression}")

    def labels(self, index=0):
        return self.plot(index, "ctx.canvas.texts")

    def pixels(self, colour, index=0):
        """Each as its share of the width, and of the height from the top."""
        numbers = [float(text) for text in self.tab.evaluate(PIXELS, [index, colour]).split()]
        return list(zip(numbers[::2], numbers[1::2], strict=True))

    def point_at(self, share, index=0):
        box = self.tab.locator(".u-over").nth(index).bounding_box()
        self.tab.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)

    def drag(self, start, end):
        self.point_at(start)
        self.tab.mouse.down()
        self.point_at(end)
        self.tab.mouse.up()
        self.settle()


def spikes_survive_thinning(page):
    page.open("spike")
    assert "Thinned" in page.texts(".notice")[0]
    assert page.plot(0, "data[0].length") < 250_000
    assert page.plot(0, "data[1].filter((y) => y < 0 || y > 3)") == [1000, -300]
    peak = [x for x, y in page.pixels("line0") if y < 0.15]
    assert peak and all(abs(x - 0.6235) < 0.005 for x in peak), peak

    page.drag(0.61, 0.64)
    assert "312 s" in page.labels(), page.labels()
    assert any(y < 0.15 for _, y in page.pixels("line0"))


def a_part_has_every_row(page):
    page.open("part")
    assert page.texts(".notice") == []
    assert page.plot(0, "data[1]") == [
        1000 if t == 312_345 else t % 7 / 2 for t in range(312_000, 313_000)
    ]


def reboots_gaps_and_steps_back_are_marked(page):
    page.open("boots")
    assert page.texts(".facts") == ["a · 1,300 rows · 1 reboot · 1 gap · 1 step back"]
    assert {"gap 2.01 s", "boot 1", "time steps back"} <= set(page.labels()), page.labels()
    assert page.labels().count("2 s") == 3, "each piece of the axis shows its own clock"
    # The pieces take 8, 4 and 3 seconds.
    for colour, start, end in [("gap", 0.2, 0.33), ("reboot", 0.53, 0.53), ("step_back", 0.8, 0.8)]:
        xs = [x for x, _ in page.pixels(colour)]
        assert abs(min(xs) - start) < 0.01 and abs(max(xs) - end) < 0.01, (colour, min(xs), max(xs))
    assert not [x for x, _ in page.pixels("line0") if 0.21 < x < 0.32]


def devices_are_apart_and_share_zoom_and_cursor(page):
    page.open("devices")
    assert page.texts(".facts") == ["a · 1,001 rows · 1 step back", "b · 10 rows"]
    assert page.labels().count("8 s") == 1, "one late row does not start the axis again"
    whole = page.plot(1, "scales.x.max")
    for reset in [page.tab.locator("#reset").click, page.tab.locator(".u-over").first.dblclick]:
        page.drag(0.002, 0.5)
        assert abs(page.plot(1, "scales.x.max") - 5) < 0.05
        page.point_at(0.016)
        expect(page.tab.locator(".place")).to_have_text(["time 0.05 s"] * 2)
        assert page.texts(".value") == ["2.5"] * 2
        reset()
        page.settle()
        assert page.plot(1, "scales.x.max") == whole


def dates_are_shown_where_a_boot_has_them(page):
    page.open("dates")
    assert page.texts("h3") == ["level"]
    wanted = {"08:00:00", "2027-01-15 UTC", "gap 1.68 min", "boot 2", "boot 1", "50 s"}
    assert wanted <= set(page.labels()), page.labels()


def rows_in_no_order_are_sorted(page):
    page.open("shuffled")
    values = page.plot(0, "data[1]")
    assert values == sorted(values) and values[-1] == 2499.5 and 50 <= len(values) <= 100
    page.open("restless")
    assert page.plot(0, "data[0]") == list(range(15))
    assert "Too many to mark: 4 reboots." in page.texts(".notice")


def every_shape_is_drawn_and_names_stay_text(page):
    page.open("shapes")
    assert page.texts("h2") == [HOSTILE]
    assert page.texts("h3") == ["accel", "fix.height", "on", "mode", HOSTILE]
    assert page.texts(".unit") == ["<b>g</b>", "m"]
    assert page.texts(".facts") == [f"{HOSTILE} · 6 rows · not drawn: note"]
    assert page.texts(".notice") == ["2 values NaN or infinite, not drawn"]
    assert all(page.pixels("line0", index) for index in range(5))
    assert page.plot(1, "data[1][1]") is None
    assert "row 4" in page.labels() and "Idle" in page.labels(3)
    page.point_at(0.8)
    values = ["40", "-4", "0.1", "true", HOSTILE]
    expect(page.tab.locator(".value")).to_contain_text(values)
    assert page.tab.locator("img, b").count() == 0

    assert page.pixels("line1")
    page.tab.get_by_role("button", name="accel[1]").click()
    assert not page.pixels("line1")


def small_logs_and_other_axes(page):
    page.open("against")
    assert page.texts("h3") == ["t"] and "4.0 V" in page.labels(), page.labels()
    page.open("one")
    assert page.pixels("line0") and "0.09 s" in page.labels(), page.labels()
    page.open("none")
    assert page.texts(".facts") == ["no rows"]


def a_wide_table_is_drawn_as_it_comes_into_view(page):
    page.open("wide")
    assert len(page.texts("figure")) == 500 and 0 < len(page.texts("canvas")) < 20
    page.tab.get_by_role("searchbox").fill("c499")
    expect(page.tab.locator("canvas")).to_have_count(1)
    assert page.plot(499, "data[1]") == list(range(499, 519))


def dark_pages_have_their_own_colours(page):
    page.open("boots")
    light = page.plot(0, "series[1].stroke()")
    page.tab.emulate_media(color_scheme="dark")
    page.settle()
    assert page.plot(0, "series[1].stroke()") != light and page.pixels("line0")


CHECKS = [
    spikes_survive_thinning,
    a_part_has_every_row,
    reboots_gaps_and_steps_back_are_marked,
    devices_are_apart_and_share_zoom_and_cursor,
    dates_are_shown_where_a_boot_has_them,
    rows_in_no_order_are_sorted,
    every_shape_is_drawn_and_names_stay_text,
    small_logs_and_other_axes,
    a_wide_table_is_drawn_as_it_comes_into_view,
    dark_pages_have_their_own_colours,
]


def main():
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        # A zone other than UTC shows up any date that is given in local time.
        tab = browser.new_page(viewport={"width": 1200, "height": 1000}, timezone_id="Asia/Tokyo")
        page = Page(tab, Path(sys.argv[1]).resolve())
        for check in CHECKS:
            try:
                check(page)
            finally:
                assert not page.problems, (check.__name__, page.problems)


if __name__ == "__main__":
    main()
