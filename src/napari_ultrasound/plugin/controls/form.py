"""A form from a settings model."""

from pathlib import Path
from typing import Any, get_args

from magicgui import widgets
from magicgui.types import FileDialogMode
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from ...data.drawn import drawn_shape
from ...data.errors import InputError
from ...data.stage import Settings, choices_of


class Form(widgets.Container):
    """Numbers are typed as text, so that none is rounded, and an empty box means automatic."""

    def __init__(self, model: type[Settings], leave_out: tuple[str, ...] = ()) -> None:
        self.model = model
        fields = {name: field for name, field in model.model_fields.items() if name not in leave_out}
        super().__init__(widgets=[_editor(name, field) for name, field in fields.items()])
        self.margins = (0, 0, 0, 0)

    def settings(self, **fixed: Any) -> Any:
        typed = {editor.name: editor.value for editor in self}
        given = {name: value for name, value in typed.items() if str(value).strip() not in ("", ".")}
        for name, value in given.items():
            annotation = self.model.model_fields[name].annotation
            if float in (annotation, *get_args(annotation)) and value.count(",") == 1 and "." not in value:
                raise InputError(f"{self[name].label}: write {value} with a decimal point.")
        try:
            return self.model(**given | fixed)
        except ValidationError as error:
            fault = error.errors()[0]
            title = f"{self.model.model_fields[str(fault['loc'][0])].title}: " if fault["loc"] else ""
            raise InputError(f"{title}{fault['msg'].removeprefix('Value error, ')}.") from error

    def fill(self, **values: Any) -> None:
        for name, value in values.items():
            self[name].value = to_text(value) if isinstance(self[name], widgets.LineEdit) else value

    def show_only_for(self, choice: str, values: list[Any], *names: str) -> None:
        def update() -> None:
            for name in names:
                self[name].visible = self[choice].value in values

        self[choice].changed.connect(update)
        update()

    def hint(self, name: str, text: str) -> None:
        """Say, in grey, what an empty box stands for."""
        self[name].native.setPlaceholderText(text)


def to_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(to_text, value))
    return "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def _editor(name: str, field: FieldInfo) -> widgets.Widget:
    common: dict[str, Any] = {"name": name, "label": field.title, "tooltip": field.description}
    default = None if field.is_required() else field.default
    if choices := choices_of(field):
        return widgets.ComboBox(choices=choices, value=default, **common)
    if field.annotation is bool:
        return widgets.CheckBox(value=bool(default), **common)
    if Path in (field.annotation, *get_args(field.annotation)):
        picker = widgets.FileEdit(mode=FileDialogMode.EXISTING_FILE, **common)
        picker.line_edit.native.setPlaceholderText(_when_empty(field))
        return picker
    editor = widgets.LineEdit(value=to_text(default), **common)
    editor.native.setPlaceholderText(to_text(default) or _when_empty(field))
    editor.native.setCursorPosition(0)
    return editor


def _when_empty(field: FieldInfo) -> str:
    if "Auto:" in str(field.description):
        return "auto"
    return "required" if field.is_required() else "draw it, or type z, x" if drawn_shape(field) else "optional"
