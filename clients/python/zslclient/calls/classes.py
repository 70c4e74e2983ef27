"""Calls on classes. Each change is atomic, and makes a new live version if the classifier is trained."""

from collections.abc import Iterable, Mapping

from numpy.typing import ArrayLike

from zslapi.v1 import classifiers_pb2
from zslclient.arguments import ClassChange, texts
from zslclient.calls.base import Calls
from zslclient.results import Class, ClassOutlook, ClassUpdate, Registration
from zslclient.transport import to_wire
from zslclient.transport.from_wire import decode


class ClassCalls(Calls):
    def register_classes(self, name: str, prototypes: Mapping[str, ArrayLike], *, request_id: str = "") -> Registration:
        """Add classes from a mapping of names to prototypes, all or none. A trained model can predict them at once."""
        classes = to_wire.classes(prototypes)
        request = classifiers_pb2.RegisterClassesRequest(classifier=name, classes=classes, request_id=request_id)
        reply = self._server.call(self._server.classifiers.RegisterClasses, request)
        return Registration(
            ids={added.name: added.id for added in reply.classes},
            version=reply.version,
            outlooks=[decode(ClassOutlook, outlook) for outlook in reply.outlooks],
        )

    def list_classes(self, name: str, *, version: int = 0, with_prototypes: bool = False) -> list[Class]:
        """Return the classes of a version, or the current ones."""
        request = classifiers_pb2.ListClassesRequest(classifier=name, version=version, with_prototypes=with_prototypes)
        pages = self._server.pages(self._server.classifiers.ListClasses, request)
        return [decode(Class, item) for page in pages for item in page.classes]

    def change_classes(self, name: str, changes: Iterable[ClassChange], *, request_id: str = "") -> ClassUpdate:
        """Make several changes as one version, all or none. Each class may be named once."""
        request = classifiers_pb2.ChangeClassesRequest(
            classifier=name, changes=map(to_wire.class_change, changes), request_id=request_id
        )
        return decode(ClassUpdate, self._server.call(self._server.classifiers.ChangeClasses, request))

    def replace_prototypes(
        self, name: str, prototypes: Mapping[str, ArrayLike], *, request_id: str = ""
    ) -> ClassUpdate:
        """Replace classes' prototypes. An unseen or scarce class changes at once, others at the next training."""
        changes = [ClassChange(label, prototype=prototypes[label]) for label in to_wire.class_names(prototypes)]
        return self.change_classes(name, changes, request_id=request_id)

    def rename_class(self, name: str, class_name: str, new_name: str, *, request_id: str = "") -> ClassUpdate:
        """Rename a class. It keeps its id and its samples."""
        return self.change_classes(name, [ClassChange(class_name, new_name=new_name)], request_id=request_id)

    def remove_classes(
        self, name: str, class_names: Iterable[str], *, merge_into: str | None = None, request_id: str = ""
    ) -> ClassUpdate:
        """Remove classes. Their samples go to the class `merge_into`, or else they stay but are not trained on."""
        removed = texts(class_names, "class_names")
        changes = [ClassChange(label, remove=True, merge_into=merge_into) for label in removed]
        return self.change_classes(name, changes, request_id=request_id)

    def add_examples(
        self, name: str, class_name: str, features: ArrayLike, *, ids: Iterable[str] | None = None, request_id: str = ""
    ) -> ClassUpdate:
        """Store rows of a class. An unseen or scarce class learns from them at once, others at the next training."""
        change = ClassChange(class_name, examples=features, example_ids=ids)
        return self.change_classes(name, [change], request_id=request_id)
