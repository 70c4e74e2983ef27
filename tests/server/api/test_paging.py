import numpy as np
import pytest

from tests.server import data
from tests.server.harness import refused
from zslapi.v1 import classifiers_pb2, jobs_pb2, versions_pb2

ONES = np.ones(data.PROTOTYPE_WIDTH)


@pytest.fixture(scope="module")
def name(shared_server):
    """A classifier with four jobs and four versions, beside three other classifiers."""
    client = shared_server.client
    name = data.fill(client)
    shared_server.train(name)
    for index in range(3):
        client.cancel_job(name, client.submit_job(name, "f-clswgan", settings=data.ENDLESS_GAN).id)
        client.register_classes(name, {f"new {index}": ONES + index})
        data.create(client)
    return name


@pytest.fixture(params=["classifiers", "classes", "jobs", "versions"])
def page(request, server, name):
    """Fetches one page of a list: its items, and the next token."""
    rpc, message = {
        "classifiers": (server.classifiers.ListClassifiers, classifiers_pb2.ListClassifiersRequest()),
        "classes": (server.classifiers.ListClasses, classifiers_pb2.ListClassesRequest(classifier=name)),
        "jobs": (server.jobs.ListJobs, jobs_pb2.ListJobsRequest(classifier=name)),
        "versions": (server.versions.ListVersions, versions_pb2.ListVersionsRequest(classifier=name)),
    }[request.param]

    def fetch(size, token=""):
        message.page_size, message.page_token = size, token
        reply = rpc(message)
        return list(getattr(reply, request.param)), reply.next_page_token

    return fetch


def test_pages_add_up_to_the_list_and_the_last_is_not_empty(page):
    whole, token = page(0)
    assert len(whole) >= 4
    assert not token
    for size in (1, 3, len(whole), 2**31 - 1):
        found, token = page(size)
        while token:
            assert len(found) % size == 0
            items, token = page(size, token)
            assert items
            found += items
        assert found == whole


def test_a_bad_size_or_token_is_refused(page):
    with refused("INVALID_ARGUMENT", "page_size is -1"):
        page(-1)
    for token in ("next", "-1", "9" * 30, "1.2.3", "1\n"):
        with refused("INVALID_ARGUMENT", "page_token"):
            page(1, token)


def test_jobs_and_versions_come_newest_first(client, name):
    assert [job.state for job in client.list_jobs(name)] == ["cancelled"] * 3 + ["succeeded"]
    versions = client.list_versions(name)
    assert [version.number for version in versions] == list(range(len(versions), 0, -1))
    assert [version.live for version in versions] == [True] + [False] * (len(versions) - 1)


def test_pages_of_classes_stay_with_one_version(server, name):
    request = classifiers_pb2.ListClassesRequest(classifier=name, page_size=30)
    first = server.classifiers.ListClasses(request)
    server.client.register_classes(name, {"between pages": -ONES})
    request.page_token = first.next_page_token
    second = server.classifiers.ListClasses(request)
    assert second.version == first.version == 4
    assert second.classes[-1].name == "new 2"
    request.version = 1
    with refused("INVALID_ARGUMENT", "page_token", "version"):
        server.classifiers.ListClasses(request)
