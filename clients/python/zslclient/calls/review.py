"""Calls that show what a person should look at, and take the answer."""

from collections.abc import Iterable
from itertools import islice

from zslapi.v1 import review_pb2
from zslclient.arguments import texts
from zslclient.calls.base import Calls
from zslclient.results import Acceptance, Discovery, Mistake, WrongLabels
from zslclient.transport import to_wire
from zslclient.transport.from_wire import decode


class ReviewCalls(Calls):
    def list_mistakes(
        self,
        name: str,
        version: int = 0,
        *,
        label: str | None = None,
        guess: str | None = None,
        count: int | None = None,
    ) -> list[Mistake]:
        """Return the test samples that a version gets wrong, with their texts or images, in the order of upload.

        `label` keeps those of one class, `guess` those that were given one class, and `count` the first few.
        """
        size = 0 if count is None else to_wire.count(count, "count")
        request = review_pb2.ListMistakesRequest(
            classifier=name, version=version, label=label or "", guess=guess or "", page_size=size
        )
        pages = self._server.pages(self._server.review.ListMistakes, request)
        return list(islice((decode(Mistake, item) for page in pages for item in page.mistakes), size or None))

    def suggest_corrections(
        self, name: str, count: int = 20, *, with_content: bool = False, with_confirmed: bool = False
    ) -> WrongLabels:
        """Return the labelled samples whose label the other training samples contradict, likeliest first.

        Mend a wrong one with `label_samples`, and pass a right one to `confirm_labels`. `with_content` also returns
        their texts or images, and `with_confirmed` keeps those that were confirmed.
        """
        request = review_pb2.SuggestCorrectionsRequest(
            classifier=name,
            count=to_wire.count(count, "count"),
            with_content=bool(with_content),
            with_confirmed=bool(with_confirmed),
        )
        return decode(WrongLabels, self._server.call(self._server.review.SuggestCorrections, request))

    def confirm_labels(self, name: str, ids: Iterable[str], *, request_id: str = "") -> None:
        """Record that these samples' labels are right, so that `suggest_corrections` leaves them out."""
        request = review_pb2.ConfirmLabelsRequest(classifier=name, ids=texts(ids, "ids"), request_id=request_id)
        self._server.call(self._server.review.ConfirmLabels, request)

    def discover_groups(self, name: str, count: int = 10) -> Discovery:
        """Group the samples without a class that fit none, or that split one. The likeliest new class comes first."""
        request = review_pb2.DiscoverGroupsRequest(classifier=name, count=to_wire.count(count, "count"))
        return decode(Discovery, self._server.call(self._server.review.DiscoverGroups, request))

    def accept_group(
        self, name: str, class_name: str, ids: Iterable[str], *, descriptions: Iterable[str] = (), request_id: str = ""
    ) -> Acceptance:
        """Add a class and label these stored samples with it, both or neither. It is served when the call returns."""
        request = review_pb2.AcceptGroupRequest(
            classifier=name,
            name=class_name,
            ids=texts(ids, "ids"),
            descriptions=texts(descriptions, "descriptions"),
            request_id=request_id,
        )
        return decode(Acceptance, self._server.call(self._server.review.AcceptGroup, request))
