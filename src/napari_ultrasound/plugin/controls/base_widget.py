"""The base of every widget: work runs off the UI thread, with progress, cancel and plain errors."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from magicgui import widgets
from napari import Viewer
from napari.qt.threading import create_worker
from qtpy.QtCore import QCoreApplication, QTimer
from qtpy.QtWidgets import QLabel, QOpenGLWidget, QPushButton

from ...data.errors import InputError, OutputExists, explain
from ...data.stage import Progress
from .small_widgets import note, row
from .worker_progress import WorkerProgress

Work = Callable[[Progress], Any]
LABEL_WIDTH = 130
ERROR, WARNING = "#e5534b", "#b8800a"


class BaseWidget(widgets.Container):
    """Subclasses lay out their inputs and implement `prepare`."""

    def __init__(self, viewer: Viewer, summary: str, action: str = "Run") -> None:
        super().__init__(labels=False)
        # napari hands plugins a proxy, whose layers are slow to reach and never identical to the real ones.
        self.viewer = getattr(viewer, "__wrapped__", viewer)
        self.job: WorkerProgress | None = None
        self.summary, self.status = note(summary), note()
        self.run_button = widgets.PushButton(text=action, tooltip=summary)
        self.cancel_button = widgets.PushButton(text="Cancel", enabled=False, tooltip="Stop, and keep what there was.")
        self.bar = widgets.ProgressBar(min=0, max=100, visible=False)
        self.replace_button = widgets.PushButton(text="Replace", visible=False, tooltip="Run again, and overwrite it.")
        #: True only while an action is repeated after the user has agreed to replace files.
        self.overwrite = False
        self._last_action: Callable[[], Any] = self.run
        self.replace_button.clicked.connect(self._replace)
        self.run_button.clicked.connect(self.run)
        self.cancel_button.clicked.connect(self.cancel)
        self._timer = QTimer(self.native, interval=100)
        self._timer.timeout.connect(self.tick)
        self._closed = False
        self.native.destroyed.connect(self._close)
        self.viewer.layers.events.removing.connect(self._select_canvas)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.cancel)
        self.margins = (4, 4, 4, 4)

    def lay_out(self, *inputs: widgets.Widget, below: tuple[widgets.Widget, ...] = ()) -> None:
        self.extend([self.summary, *inputs, row(self.run_button, self.cancel_button), self.bar, self.status])
        self.extend([self.replace_button, *below])
        # The user agrees to replace what the message names, and nothing that is chosen afterwards.
        for chooser in inputs:
            if hasattr(chooser, "changed"):
                chooser.changed.connect(self._withdraw_offer)
        self.native.layout().addStretch()
        # Boxes line up across the forms of a widget, and paths keep the room that long button texts would take.
        for label in self.native.findChildren(QLabel):
            if label.text() and not label.wordWrap():
                label.setMinimumWidth(LABEL_WIDTH)
        for button in self.native.findChildren(QPushButton):
            if button.text() in ("Select file", "Choose directory"):
                button.setText("Browse")

    @property
    def busy(self) -> bool:
        return self.job is not None

    @property
    def failed(self) -> bool:
        return ERROR in self.status.native.styleSheet()

    def prepare(self) -> tuple[Work, Callable[[Any], None]]:
        """Read the inputs. Gives the work for the thread, and what to do with its result."""
        raise NotImplementedError

    def run(self) -> None:
        if not self.busy:
            self.act(lambda: self.start(*self.prepare()))

    def attempt(self, action: Callable[[], Any]) -> None:
        try:
            action()
        except Exception as error:
            self.fail(error)

    def button(self, text: str, tooltip: str, action: Callable[[], Any]) -> widgets.PushButton:
        button = widgets.PushButton(text=text, tooltip=tooltip)
        button.clicked.connect(lambda: self.act(action))
        return button

    def start(self, work: Work, finish: Callable[[Any], None]) -> None:
        """Run the work, in place of any that is running."""
        self.cancel()
        job = self.job = WorkerProgress()
        self.say(job.status())
        self._show_busy(True)

        def guarded() -> Callable[[], None]:
            """What the UI thread is to do next. napari would show a raised error as a traceback."""
            try:
                return partial(finish, work(job.progress))
            except Exception as error:
                return partial(self.fail, error)

        create_worker(guarded, _connect={"returned": lambda then: self._ended(job, then)})

    def cancel(self) -> None:
        """The thread stops at its next report of progress, and whatever it gives is dropped."""
        if self.job is not None:
            self.job.cancelled, self.job = True, None
            if not self._closed:
                self._show_busy(False)
                self.say("Cancelled.")

    def tick(self) -> None:
        if self.job is not None:
            self.bar.value = int(100 * self.job.fraction)
            self.say(self.job.status())

    def say(self, text: str, colour: str = "") -> None:
        self.status.value = text
        self.replace_button.visible = False
        if (style := f"color: {colour}" if colour else "") != self.status.native.styleSheet():
            self.status.native.setStyleSheet(style)

    def report_done(self, text: str, failures: list[str], notes: Sequence[str] = ()) -> None:
        self.say(
            "\n".join([text, *(f"Left out: {failure}" for failure in failures), *notes]), WARNING if failures else ""
        )

    def fail(self, error: BaseException) -> None:
        if not isinstance(error, InputError):
            logging.getLogger(__name__).debug("Unexpected failure", exc_info=error)
        if isinstance(error, OutputExists):
            self.say(f"{error.finding} Choose another name, or press Replace to overwrite such files.", ERROR)
            self.replace_button.visible = True
        else:
            self.say(explain(error), ERROR)

    def act(self, action: Callable[[], Any]) -> None:
        """Attempt what the user asked for, and remember it in case they then agree to replace a file."""
        self._last_action = action
        self.attempt(action)

    def _withdraw_offer(self) -> None:
        if not self.replace_button.native.isHidden():
            self.say("")

    def _replace(self) -> None:
        self.overwrite = True
        self.attempt(self._last_action)
        self.overwrite = False

    def _ended(self, job: WorkerProgress, finish: Callable[[], None]) -> None:
        if job is self.job:
            self.tick()
            self.job = None
            self._show_busy(False)
            self.say("")
            self.attempt(finish)

    def _show_busy(self, busy: bool) -> None:
        self.run_button.enabled, self.cancel_button.enabled = not busy, busy
        self.bar.value, self.bar.visible = 0, busy
        self._timer.start() if busy else self._timer.stop()

    def _select_canvas(self) -> None:
        """napari frees a removed layer in whichever OpenGL context is current. In another one, it crashes later."""
        window = self.native
        while window.parentWidget() is not None:
            window = window.parentWidget()
        if canvas := window.findChild(QOpenGLWidget):
            canvas.makeCurrent()

    def _close(self) -> None:
        self._closed = True
        self.viewer.layers.events.removing.disconnect(self._select_canvas)
        self.cancel()
