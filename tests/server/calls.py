"""The calls that change a classifier, through the raw stubs, so that a test can send what the SDK would refuse."""

from tests.server import data
from zslapi.v1 import classifiers_pb2, inference_pb2, jobs_pb2, versions_pb2


class Calls:
    """One classifier, on one server."""

    def __init__(self, server, name):
        self.server, self.name = server, name

    def change(self, *changes, **fields):
        """Change classes. Each change is a dictionary of its fields."""
        changes = [
            change | {"examples": data.matrix(change["examples"])} if "examples" in change else change
            for change in changes
        ]
        request = classifiers_pb2.ChangeClassesRequest(classifier=self.name, changes=changes, **fields)
        return self.server.classifiers.ChangeClasses(request)

    def edit(self, *changes, **fields):
        """Like `change`, for samples."""
        request = classifiers_pb2.ChangeSamplesRequest(classifier=self.name, changes=changes, **fields)
        return self.server.classifiers.ChangeSamples(request)

    def sample_page(self, **fields):
        return self.server.classifiers.ListSamples(classifiers_pb2.ListSamplesRequest(classifier=self.name, **fields))

    def samples(self, page_token="", **fields):
        page = self.sample_page(page_token=page_token, **fields)
        return [*page.samples, *(self.samples(page.next_page_token, **fields) if page.next_page_token else ())]

    def ask(self, rpc, **fields):
        """Any RPC of VersionService."""
        return getattr(self.server.versions, rpc)(
            getattr(versions_pb2, f"{rpc}Request")(classifier=self.name, **fields)
        )

    def classify(self, rows, **fields):
        request = inference_pb2.ClassifyRequest(classifier=self.name, features=data.matrix(rows), **fields)
        return self.server.inference.Classify(request)

    def submit(self, unpromoted=False, **recipe):
        recipe = jobs_pb2.Recipe(**data.with_quick_default(recipe))
        request = jobs_pb2.SubmitJobRequest(classifier=self.name, recipe=recipe, unpromoted=unpromoted)
        return self.server.jobs.SubmitJob(request).job

    def finish(self, job):
        """Run a job, and return the number of its version."""
        self.server.run_job(job.id)
        job = self.server.jobs.GetJob(jobs_pb2.GetJobRequest(classifier=self.name, job_id=job.id)).job
        assert job.state == jobs_pb2.Job.SUCCEEDED, job.error
        return job.version

    def train(self, **fields):
        return self.finish(self.submit(**fields))

    def class_names(self, version=0):
        return [listed.name for listed in self.server.client.list_classes(self.name, version=version)]

    def answers(self, version=0, rows=data.ROWS[::10], **fields):
        """Each class's probabilities for some rows, by name."""
        return data.answers_of(self.classify(rows, top_k=1000, version=version, **fields))

    def state(self):
        """Enough to show that a refused call wrote nothing."""
        client = self.server.client
        return client.get_classifier(self.name), client.list_classes(self.name, with_prototypes=True), self.samples()
