"""The base of the typed messages. A class lists its fields, and both directions follow from that list."""

import functools
from types import UnionType
from typing import Any, ClassVar, Self, get_args, get_origin

from teaqueue.core.fields import Fields
from teaqueue.protocol.frames import Message, ProtocolError

_WIRE_NAMES = {"queue_id": "queue", "request_id": "request"}


def _classes_in(annotation: Any) -> tuple[type, ...]:
    """What JSON may have for a field of this type. The items of a list or a dict are not checked."""
    members = get_args(annotation) if isinstance(annotation, UnionType) else [annotation]
    classes = [get_origin(member) or member for member in members]
    return (*classes, *[int] * (float in classes), *[list] * (tuple in classes))


@functools.cache
def _fields_of(kind: type) -> list[tuple[str, str, tuple[type, ...]]]:
    """Each one's name, its name in a message, and its classes."""
    types = kind._types if issubclass(kind, Fields) else kind.__annotations__
    return [(name, _WIRE_NAMES.get(name, name), _classes_in(each)) for name, each in types.items()]


def read_fields(message: Message, kind: type) -> dict[str, Any]:
    """The values for that class. A field of Fields that is absent is left out if it has a default."""
    values: dict[str, Any] = {}
    for name, wire_name, classes in _fields_of(kind):
        if name == "body":
            values[name] = message.body
        elif isinstance(value := message.fields.get(wire_name), classes):
            values[name] = tuple(value) if tuple in classes and isinstance(value, list) else value
        elif issubclass(classes[0], Typed):
            values[name] = classes[0].read(message)
        elif value is not None:
            raise ProtocolError(f"{message.kind!r} has the wrong kind of {wire_name!r}.")
        elif not (issubclass(kind, Fields) and hasattr(kind, name)):
            raise ProtocolError(f"{message.kind!r} lacks its {wire_name!r}.")
    return values


class Typed(Fields):
    """A field named `body` is the frame's body. The fields of a field that is itself Typed are sent inline."""

    _kind: ClassVar[str] = "ok"
    _sent_only_if_set: ClassVar[tuple[str, ...]] = ()

    def frame(self) -> Message:
        fields, body = {}, b""
        for name, value in vars(self).items():
            if name == "body":
                body = value
            elif isinstance(value, Typed):
                _, inner, body = value.frame()
                fields.update(inner)
            elif value is not None or name not in self._sent_only_if_set:
                fields[_WIRE_NAMES.get(name, name)] = list(value) if isinstance(value, tuple) else value
        return Message(self._kind, fields, body)

    @classmethod
    def read(cls, message: Message) -> Self:
        """Raises ProtocolError for a field that is missing or of the wrong type. Unknown fields are ignored."""
        return cls(**read_fields(message, cls))
