"""Calls on whole classifiers."""

from collections.abc import Sequence

from zslapi.limits import MOST_TRAFFIC_ROWS
from zslapi.v1 import classifiers_pb2
from zslclient.arguments import texts, whole_number
from zslclient.calls.base import Calls
from zslclient.results import Classifier
from zslclient.transport import origins
from zslclient.transport.from_wire import decode


class ClassifierCalls(Calls):
    def create_classifier(
        self,
        name: str,
        feature_width: int = 0,
        prototype_width: int = 0,
        *,
        shared_space: bool = False,
        feature_names: Sequence[str] = (),
        attribute_names: Sequence[str] = (),
        encoder: str = "",
        discard_content: bool = False,
        guarded: bool = False,
        request_id: str = "",
    ) -> Classifier:
        """Create an empty classifier, whose samples and prototypes have these numbers of values.

        A width that is left out comes from `encoder`, and the call waits until a worker has prepared that. `encoder` is
        "text", "image" or "image-text" for the samples, or "descriptions" for the classes alone, perhaps followed by
        ":MODEL". Join two with "; ". With `discard_content`, texts, images and descriptions are kept only as vectors.
        If you give both widths, set `shared_space` if prototypes lie in the features' space. `guarded` turns its
        guards on.
        """
        if discard_content or (encoder and not (feature_width and prototype_width)):
            self._server.require_encoding()
        classifier = classifiers_pb2.Classifier(
            name=name,
            feature_width=feature_width,
            prototype_width=prototype_width,
            shared_space=bool(shared_space),
            feature_names=texts(feature_names, "feature_names"),
            attribute_names=texts(attribute_names, "attribute_names"),
            encoder=encoder,
            discard_content=bool(discard_content),
            guarded=bool(guarded),
        )
        request = classifiers_pb2.CreateClassifierRequest(classifier=classifier, request_id=request_id)
        return self._classifier(self._server.call(self._server.classifiers.CreateClassifier, request).classifier)

    def get_classifier(self, name: str) -> Classifier:
        """Return a classifier's widths, counts and live version."""
        request = classifiers_pb2.GetClassifierRequest(classifier=name)
        return self._classifier(self._server.call(self._server.classifiers.GetClassifier, request).classifier)

    def update_classifier(
        self, name: str, *, guarded: bool | None = None, traffic_sample_size: int | None = None, request_id: str = ""
    ) -> Classifier:
        """Change the settings that are given. `guarded` turns the guards on or off.

        `traffic_sample_size` keeps up to so many rows of live traffic as unlabelled samples, and 0 stops that.
        """
        request = classifiers_pb2.UpdateClassifierRequest(classifier=name, guarded=guarded, request_id=request_id)
        if traffic_sample_size is not None:
            request.traffic_sample_size = whole_number(traffic_sample_size, "traffic_sample_size", 0, MOST_TRAFFIC_ROWS)
        return self._classifier(self._server.call(self._server.classifiers.UpdateClassifier, request).classifier)

    def list_classifiers(self) -> list[Classifier]:
        """Return every classifier, oldest first, without the names of its features and attributes."""
        pages = self._server.pages(self._server.classifiers.ListClassifiers, classifiers_pb2.ListClassifiersRequest())
        return [self._classifier(item) for page in pages for item in page.classifiers]

    def delete_classifier(self, name: str, *, request_id: str = "") -> None:
        """Delete a classifier, with its classes, samples, jobs and versions."""
        request = classifiers_pb2.DeleteClassifierRequest(classifier=name, request_id=request_id)
        self._server.call(self._server.classifiers.DeleteClassifier, request)

    def _classifier(self, message: classifiers_pb2.Classifier) -> Classifier:
        classifier = decode(Classifier, message)
        origins.remember(classifier, self._server.endpoint)
        return classifier
