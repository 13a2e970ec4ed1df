import numpy as np
import pytest
from npe2 import PluginManager
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QApplication


class Window:
    """A real napari window with the panel docked, worked as a user would."""

    def __init__(self, viewer, qtbot):
        self.viewer, self.qtbot = viewer, qtbot
        self.panel = viewer.window.add_plugin_dock_widget("napari-ultrasound", "Ultrasound")[1]
        viewer.window.resize(1366, 740)
        self.canvas = viewer.window._qt_viewer.canvas

    def open(self, path):
        (layer,) = self.viewer.open(path, plugin="napari-ultrasound")
        self.viewer.reset_view()
        return layer

    def settle(self, widget):
        self.qtbot.wait(100)
        self.qtbot.waitUntil(lambda: not widget.busy, timeout=120_000)

    def press(self, widget, button=None, fails=None):
        (button or widget.run_button).native.click()
        self.settle(widget)
        assert widget.failed == bool(fails) and (fails or "") in widget.status.value, widget.status.value
        return widget

    def run(self, kind, fails=None, **settings):
        widget = self.panel.open(kind)
        widget.form.fill(**settings)
        return self.press(widget, fails=fails)

    def mouse(self, kind, world, held=Qt.MouseButton.LeftButton):
        """Send a Qt mouse event to the canvas at a (z, x) in the world."""
        position = QPointF(*self.canvas.view.scene.transform.map(np.array(world)[::-1])[:2])
        button = Qt.MouseButton.NoButton if kind == QEvent.Type.MouseMove else Qt.MouseButton.LeftButton
        native = self.canvas.native
        event = QMouseEvent(kind, position, native.mapToGlobal(position), button, held, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(native, event)
        self.qtbot.wait(12)

    def drag(self, *points):
        self.mouse(QEvent.Type.MouseMove, points[0], Qt.MouseButton.NoButton)
        self.mouse(QEvent.Type.MouseButtonPress, points[0])
        for point in points[1:]:
            self.mouse(QEvent.Type.MouseMove, point)
        self.mouse(QEvent.Type.MouseButtonRelease, points[-1], Qt.MouseButton.NoButton)

    def click(self, *points):
        for point in points:
            self.drag(point)

    def key(self, key):
        self.qtbot.keyClick(self.canvas.native, key)


@pytest.fixture
def window(make_napari_viewer, qtbot):
    viewer = make_napari_viewer(show=True)
    if "napari-ultrasound" not in PluginManager.instance():
        PluginManager.instance().register("napari-ultrasound")
    return Window(viewer, qtbot)
