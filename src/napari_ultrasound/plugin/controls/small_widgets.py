"""Small widgets that the others are put together from."""

from pathlib import Path
from typing import Any

from magicgui import widgets
from magicgui.types import FileDialogMode
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy

from ...data.errors import InputError


def note(text: str = "") -> widgets.Label:
    """A label that wraps, and shows users' file names as they are."""
    label = widgets.Label(value=text)
    label.native.setWordWrap(True)
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
    return label


def row(*children: widgets.Widget, **options: Any) -> widgets.Container:
    container = widgets.Container(widgets=children, layout="horizontal", labels=False, **options)
    container.margins = (0, 0, 0, 0)
    return container


def rows(*children: widgets.Widget) -> widgets.Container:
    container = widgets.Container(widgets=children)
    container.margins = (0, 0, 0, 0)
    return container


def optional_path(edit: widgets.FileEdit) -> Path | None:
    path = Path(str(edit.value))
    return None if path == Path() else path


def chosen_path(edit: widgets.FileEdit) -> Path:
    if (path := optional_path(edit)) is None:
        raise InputError(f"Choose a file or folder under '{edit.label}'.")
    return path


def folder_edit(label: str, tooltip: str) -> widgets.FileEdit:
    return widgets.FileEdit(mode=FileDialogMode.EXISTING_DIRECTORY, label=label, tooltip=tooltip)
