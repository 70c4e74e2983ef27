"""Remembers which server each classifier was fetched from. A `Classifier` is plain data, and must hold no key."""

from datetime import datetime

from zslclient.results import Classifier
from zslclient.transport.endpoint import Endpoint

_endpoints: dict[tuple[str, datetime], Endpoint] = {}


def remember(classifier: Classifier, endpoint: Endpoint) -> None:
    if classifier.encoder:
        _endpoints[classifier.name, classifier.create_time] = endpoint


def endpoint_of(classifier: Classifier) -> Endpoint:
    """A classifier that another process fetched is looked for where the environment points."""
    return _endpoints.get((classifier.name, classifier.create_time)) or Endpoint.of(None, None, None, None)
