"""Calls on classes. Each change is atomic, and makes a new live version if the classifier is trained."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from zslapi.v1 import classifiers_pb2
from zslclient.arguments import ClassChange, Prototype, texts
from zslclient.calls.base import Calls
from zslclient.errors import ZslError
from zslclient.results import Class, ClassOutlook, ClassUpdate, FormerName, Registration, TakenRows
from zslclient.transport import to_wire
from zslclient.transport.from_wire import decode


class ClassCalls(Calls):
    def register_classes(
        self, name: str, prototypes: Mapping[str, Prototype] | Iterable[str], *, request_id: str = ""
    ) -> Registration:
        """Add classes, all or none. A trained model can predict them at once.

        `prototypes` maps each class's name to a vector, a description or a list of descriptions. It may also be a plain
        list of names, which then describe their classes. Words need a classifier that encodes descriptions.
        """
        classes = to_wire.classes(prototypes)
        if not all(entry.prototype for entry in classes):
            self._server.require_encoding()
        request = classifiers_pb2.RegisterClassesRequest(classifier=name, classes=classes, request_id=request_id)
        reply = self._server.call(self._server.classifiers.RegisterClasses, request)
        return Registration(
            ids={added.name: added.id for added in reply.classes},
            version=reply.version,
            outlooks=[decode(ClassOutlook, outlook) for outlook in reply.outlooks],
            warnings=list(reply.warnings),
            taken=decode(TakenRows, reply.taken) if reply.HasField("taken") else None,
        )

    def list_classes(self, name: str, *, version: int = 0, with_prototypes: bool = False) -> list[Class]:
        """Return the classes of a version, or the current ones."""
        request = classifiers_pb2.ListClassesRequest(classifier=name, version=version, with_prototypes=with_prototypes)
        pages = self._server.pages(self._server.classifiers.ListClasses, request)
        return [decode(Class, item) for page in pages for item in page.classes]

    def list_former_names(self, name: str) -> list[FormerName]:
        """Return the names that classes once had, oldest first, with what each stands for now."""
        request = classifiers_pb2.ListFormerNamesRequest(classifier=name)
        pages = self._server.pages(self._server.classifiers.ListFormerNames, request)
        return [decode(FormerName, item) for page in pages for item in page.former_names]

    def change_classes(self, name: str, changes: Iterable[ClassChange], *, request_id: str = "") -> ClassUpdate:
        """Make several changes as one version, all or none. Each class may be named once."""
        converted = list(map(to_wire.class_change, changes))
        messages = [message for message, _ in converted]
        if any(map(_needs_encoding, messages)):
            self._server.require_encoding()

        def with_files(message: str) -> str:
            # A message names the change at fault, unless there is only one.
            index = int(found[1]) if (found := re.search(r"changes\[(\d+)\]", message)) else 0
            return converted[index][1].with_places(message) if index < len(converted) else message

        request = classifiers_pb2.ChangeClassesRequest(classifier=name, changes=messages, request_id=request_id)
        try:
            done = decode(ClassUpdate, self._server.call(self._server.classifiers.ChangeClasses, request))
        except ZslError as error:
            raise ZslError(with_files(str(error)), error.code) from None
        return replace(done, warnings=list(map(with_files, done.warnings)))

    def replace_prototypes(
        self, name: str, prototypes: Mapping[str, Prototype], *, request_id: str = ""
    ) -> ClassUpdate:
        """Give classes new vectors or descriptions. An unseen or scarce class changes at once, others when trained."""
        changes = []
        for label in to_wire.class_names(prototypes):
            given: Any = prototypes[label]
            words = to_wire.descriptions_in(given)
            changes.append(ClassChange(label, descriptions=words) if words else ClassChange(label, prototype=given))
        return self.change_classes(name, changes, request_id=request_id)

    def rename_class(self, name: str, class_name: str, new_name: str, *, request_id: str = "") -> ClassUpdate:
        """Rename a class. It keeps its id and its samples."""
        return self.change_classes(name, [ClassChange(class_name, new_name=new_name)], request_id=request_id)

    def remove_classes(
        self, name: str, class_names: Iterable[str], *, merge_into: str | None = None, request_id: str = ""
    ) -> ClassUpdate:
        """Remove classes. Their samples go to the class `merge_into`, or else they stay but are not trained on.

        With `merge_into="(none of these)"`, they become samples of what fits no class.
        """
        removed = texts(class_names, "class_names")
        changes = [ClassChange(label, remove=True, merge_into=merge_into) for label in removed]
        return self.change_classes(name, changes, request_id=request_id)

    def add_examples(
        self, name: str, class_name: str, features: ArrayLike, *, ids: Iterable[str] | None = None, request_id: str = ""
    ) -> ClassUpdate:
        """Store rows of a class. An unseen or scarce class learns from them at once, others at the next training."""
        change = ClassChange(class_name, examples=features, example_ids=ids)
        return self.change_classes(name, [change], request_id=request_id)


def _needs_encoding(change: classifiers_pb2.ClassChange) -> bool:
    described = (change.descriptions or change.create) and not change.prototype
    return bool(described or change.example_texts or change.example_images)
