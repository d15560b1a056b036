"""The Label tab in Chromium, with real drags. What counts is the file on the disk."""

import re
import shutil
from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image, ImageDraw
from playwright.sync_api import expect, sync_playwright

import spac
from spac.core.images import read_image
from spac.core.skeleton import Skeleton
from spac.formats import read_dataset
from spac.labelling.project import Project
from spac.ui.editor.desk import OwnProject
from spac.ui.models import Models
from spac.ui.server import serving
from spac.ui.styles import Styles
from tests.labelling.projects import saved
from tests.models.conftest import tiny_backbone  # noqa: F401
from tests.tiny_models import dots, random_model
from tests.ui.conftest import BlobModels
from tests.ui.test_browser import CHROMIUM, FLAGS, PATIENCE, pytestmark  # noqa: F401

SKELETON = Skeleton.from_names(
    ["nose", "left_eye", "right_eye", "left_knee", "right_knee", "left_ankle", "right_ankle"], [(1, 2), (3, 5), (4, 6)]
)
SPOT = (310, 720)  # of a red mark on the upright photo, which is 900 by 1200
CALLS = "**/component_server/"


class TinyModels(Models):
    def __init__(self):
        super().__init__([], "unused")
        self.model = random_model(SKELETON)

    def keypoint_model(self, name):
        return self.model

    def detector(self):
        return lambda images: [np.array([[0.1, 0.1, 0.8, 0.8]]) * (image.shape[1::-1] * 2) for image in images]


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield (started := playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS))
        started.close()


def visit(context, address, errors):
    tab = context.new_page()
    tab.set_default_timeout(PATIENCE)
    tab.on("pageerror", lambda error: errors.append(error))
    tab.goto(address)
    return tab


def settle(tab):
    expect(tab.locator("#status")).to_have_class("good")


def on_screen(tab, xy, size=(900, 1200)):
    """Where the browser really shows a pixel of the photo."""
    box = tab.locator("#photo").bounding_box()
    return box["x"] + xy[0] * box["width"] / size[0], box["y"] + xy[1] * box["height"] / size[1]


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(tab, start, end):
    tab.mouse.move(*start)
    tab.mouse.down()
    tab.mouse.move(*end, steps=2)
    tab.mouse.up()


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)
    settle(tab)


def phone_photo(path):
    upright = Image.new("RGB", (900, 1200), (90, 110, 70))
    ImageDraw.Draw(upright).rectangle((SPOT[0] - 6, SPOT[1] - 6, SPOT[0] + 5, SPOT[1] + 5), "red")
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif, quality=95)
    return path


def test_labelling_a_rotated_photo_on_a_desktop(browser, tmp_path):
    models, errors, out = TinyModels(), [], tmp_path / "project"
    for media in (phone_photo(tmp_path / "IMG_1.jpg"), dots(tmp_path, 1).records[0].image):
        spac.pick(media, out=out, model=models.model, detector=models.detector())
    project = Project(out, SKELETON)
    with serving(Styles("plain"), models, own=OwnProject(project, "starter", "starter", (), None, False)) as page:
        context = browser.new_context(viewport={"width": 1200, "height": 800}, reduced_motion="reduce")
        tab = visit(context, page.local_url, errors)
        expect(tab.locator("#photo")).to_have_js_property("naturalHeight", 1200)
        settle(tab)

        # Click through the points, and leave one out.
        places = {name: (200 + 70 * n, 500 + 40 * n) for n, name in enumerate(SKELETON.names)}
        tab.keyboard.press("c")
        for name, xy in places.items():
            tab.keyboard.press("x") if name == "right_eye" else tab.mouse.click(*on_screen(tab, xy))
        settle(tab)
        [animal] = saved(project)
        assert animal["points"].pop("right_eye") == [0, 0, 0]
        for name, point in animal["points"].items():
            assert point == pytest.approx([*places[name], 2], abs=2)

        # Under zoom, a drag onto the mark on the screen ends on the mark in the saved picture.
        tab.mouse.move(*on_screen(tab, (260, 610)))
        width = tab.locator("#photo").bounding_box()["width"]
        for _ in range(3):
            tab.mouse.wheel(0, -150)
        tab.wait_for_function(
            "([photo, width]) => photo.getBoundingClientRect().width > 3 * width",
            arg=[tab.locator("#photo").element_handle(), width],
        )
        tab.screenshot(path=tmp_path / "screen.png")
        screen = read_image(tmp_path / "screen.png").astype(int)
        screen[:, : int(tab.locator("#stage").bounding_box()["x"])] = 0  # the thumbnails have red in them too
        rows, columns = np.nonzero((screen[..., 0] > 200) & (screen[..., 1:].max(axis=2) < 25))
        drag(tab, centre(tab.locator(".current [data-key=nose]")), (columns.mean() + 0.5, rows.mean() + 0.5))
        settle(tab)
        assert saved(project)[0]["points"]["nose"] == pytest.approx([*SPOT, 2], abs=1)
        assert read_dataset(out).records[0].load().image[SPOT[1], SPOT[0], 0] > 200

        # Hide, swap a limb, and undo.
        before = saved(project)[0]["points"]
        press(tab, "h", "q", "s")
        after = saved(project)[0]["points"]
        assert after["nose"][2] == 1 and after["left_eye"] == before["left_eye"]
        assert [after["left_knee"], after["left_ankle"]] == [before["right_knee"], before["right_ankle"]]
        press(tab, "Control+z", "z")
        assert saved(project)[0]["points"] == before

        # A new box gets proposals, and new ones when it is resized.
        press(tab, "f", "f", "b")
        drag(tab, on_screen(tab, (20, 20)), on_screen(tab, (400, 400)))
        expect(tab.locator(".current .point")).to_have_count(7)
        settle(tab)
        first = saved(project)[1]
        drag(tab, on_screen(tab, (400, 400)), on_screen(tab, (300, 250)))
        settle(tab)
        assert saved(project)[1]["bbox"] == pytest.approx([20, 20, 280, 230], abs=3)
        assert saved(project)[1]["keypoints"] != first["keypoints"] and min(saved(project)[1]["keypoint_scores"]) > 0
        press(tab, "Delete")

        # One tab edits while it cannot reach the server, and is reloaded after a second tab has edited too.
        other = visit(browser.new_context(reduced_motion="reduce"), page.local_url, errors)
        tab.route(CALLS, lambda route: route.abort())
        tab.get_by_role("button", name="nose").click()
        tab.keyboard.press("h")
        expect(tab.locator("#status")).to_contain_text("keeps 1 change")
        other.get_by_role("button", name="left eye").click()
        press(other, "h")
        other.close()
        tab.goto("about:blank")
        tab.unroute(CALLS)
        tab.goto(page.local_url)
        expect(tab.locator(".current .point.hidden")).to_have_count(2)
        settle(tab)
        assert read_dataset(out).predicted_animals == 2

        press(tab, "Enter")
        expect(tab.locator("#status")).to_contain_text("learned from 1 animal")
        expect(tab.locator("#picture-name")).to_have_text("0-0.png")
        [record] = read_dataset(out).without_predictions().records
        assert record.keypoints.visibility.tolist() == [[1, 1, 0, 2, 2, 2, 2]]

        # A renamed keypoint keeps its labels, and names are only text.
        tab.keyboard.press("g")
        tab.get_by_label("Name", exact=True).first.fill("<b>beak</b>")
        tab.get_by_role("button", name="Add a keypoint").click()
        tab.keyboard.type("crest")
        tab.get_by_role("button", name="Use this skeleton").click()
        expect(tab.locator("#points span").first).to_have_text("<b>beak</b>")
        assert saved(project)[0]["points"]["<b>beak</b>"] == pytest.approx([*SPOT, 1], abs=1)
        assert saved(project)[0]["points"]["crest"] == [0, 0, 0]

        # A model that was trained after the page was built can be used in Predict.
        models.offer("project/1", out)
        tab.get_by_role("tab", name="Predict").click()
        expect(tab.get_by_label("Model")).to_have_value("project/1")
        tab.locator("#media input[type=file]").set_input_files(tmp_path / "0-0.png")
        expect(tab.locator("#found")).to_contain_text(re.compile("Found 1 animal|No animal was found"))
        context.close()
    assert errors == []


def test_a_visitor_labels_by_touch(browser, page, tmp_path):
    models, errors = TinyModels(), []
    context = browser.new_context(viewport={"width": 390, "height": 844}, has_touch=True, reduced_motion="reduce")
    with patch.multiple(BlobModels, keypoint_model=models.keypoint_model, detector=models.detector):
        tab = visit(context, page.local_url, errors)
        tab.get_by_role("tab", name="Label").click()
        expect(tab.locator("#empty-project .terms").last).to_contain_text("24 pictures")
        tab.locator("#labelling #files").set_input_files(phone_photo(tmp_path / "IMG_1.jpg"))
        expect(tab.locator(".current .point")).to_have_count(7)
        expect(tab.locator("#photo")).to_be_visible()
        settle(tab)
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
        screen = context.new_cdp_session(tab)

        def touch(*steps):
            for kind, places in zip(("touchStart", "touchMove", "touchEnd"), (*steps, ()), strict=True):
                points = [{"x": x, "y": y, "id": id} for id, (x, y) in enumerate(places)]
                screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
                tab.wait_for_timeout(200)  # Chromium takes a quick swipe for a fling, and ignores the tap after it

        (x, y), width = on_screen(tab, SPOT), tab.locator("#photo").bounding_box()["width"]
        tab.get_by_role("button", name="Click through").tap()
        touch([(x - 20, y), (x + 20, y)], [(x - 40, y), (x + 40, y)])
        assert tab.locator("#photo").bounding_box()["width"] == pytest.approx(2 * width, rel=0.02)
        tab.touchscreen.tap(x + 60, y - 50)
        tab.get_by_role("button", name="Click through").tap()
        tab.get_by_role("button", name="nose").tap()
        touch([(x + 60, y - 50)], [on_screen(tab, SPOT)])
        tab.get_by_role("button", name="Accept").tap()
        expect(tab.locator("#progress")).to_have_text("1 of 1 accepted")
        settle(tab)

        tab.reload()
        tab.get_by_role("tab", name="Label").click()
        tab.locator("header [data-action=download]").tap()
        with tab.expect_download() as download:
            tab.get_by_role("button", name="Project", exact=True).tap()
        shutil.unpack_archive(download.value.path(), tmp_path, "zip")
        context.close()
    [record] = read_dataset(tmp_path / "spac-project").without_predictions().records
    assert record.keypoints.xy[0, 0] == pytest.approx(SPOT, abs=2)
    assert errors == []
