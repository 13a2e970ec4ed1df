"""Remakes docs/images/. On Linux without a screen: xvfb-run -s "-screen 0 1366x768x24" python …"""

import time
from pathlib import Path

from qtpy.QtWidgets import QApplication

from napari_ultrasound.plugin import widgets
from napari_ultrasound.plugin.gingiva.outline_widget import GingivaWidget
from napari_ultrasound.plugin.gingiva.runet import RUNetWidget
from napari_ultrasound.plugin.launch import open_viewer
from napari_ultrasound.plugin.ulm.declutter import DeclutterWidget

ROOT = Path(__file__).parents[1]


def settle(widget):
    until = time.monotonic() + 0.7
    while widget.busy or time.monotonic() < until:
        QApplication.processEvents()


def shoot(name, files, sample, steps, button="run_button"):
    viewer = open_viewer(files, sample)
    viewer.window.resize(1366, 740)
    panel = next(iter(viewer.window.dock_widgets.values()))
    for kind in steps:
        widget = panel.open(kind)
        getattr(widget, button).native.click()
        settle(widget)
    viewer.reset_view()
    settle(widget)
    viewer.window.screenshot(ROOT / f"docs/images/{name}.png", flash=False)
    viewer.close()


shoot(
    "ulm", [], "bubbles", [DeclutterWidget, widgets.LocalizationWidget, widgets.TrackingWidget, widgets.FlowMapsWidget]
)
shoot("declutter", [ROOT / "sample_data/bubbles.mat"], None, [DeclutterWidget], "plot_button")
shoot("runet", [ROOT / f"sample_data/teeth/{channels}/tooth.tif" for channels in (128, 64)], None, [RUNetWidget])
shoot("gingiva", [ROOT / "sample_data/teeth/64/tooth.tif"], None, [RUNetWidget, GingivaWidget])
shoot("sector", [], "curved", [widgets.CompoundingWidget])
