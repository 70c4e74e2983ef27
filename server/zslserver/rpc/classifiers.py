"""ClassifierService: classifiers, their classes and their samples."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from grpc import ServicerContext

from zslapi.v1 import classifiers_pb2 as pb
from zslapi.v1.classifiers_pb2_grpc import ClassifierServiceServicer
from zslserver.rpc import requests
from zslserver.rpc.admission.policy import CallKind, rpc
from zslserver.service.backend import Backend
from zslserver.service.classes.changing import ClassUpdate, change_classes
from zslserver.service.classes.listing import Class, list_classes, list_former_names
from zslserver.service.classifiers import (
    create_classifier,
    delete_classifier,
    get_classifier,
    list_classifiers,
    update_classifier,
)
from zslserver.service.samples.changing import change_samples
from zslserver.service.samples.listing import Sample, SampleFilter, list_samples
from zslserver.service.samples.uploading import upload_samples
from zslserver.service.undoing import undo
from zslserver.values import Role


class ClassifierService(ClassifierServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    @rpc(Role.ADMIN)
    def CreateClassifier(
        self, request: pb.CreateClassifierRequest, context: ServicerContext
    ) -> pb.CreateClassifierResponse:
        new = requests.classifier_of(request.classifier)
        created = create_classifier(self._backend, new, requests.key_of(request), context.is_active)
        return pb.CreateClassifierResponse(classifier=pb.Classifier(**vars(created)))

    @rpc(Role.CLASSIFY)  # a caller needs the width and the encoder to make its rows
    def GetClassifier(self, request: pb.GetClassifierRequest, _: ServicerContext) -> pb.GetClassifierResponse:
        classifier = get_classifier(self._backend, request.classifier)
        return pb.GetClassifierResponse(classifier=pb.Classifier(**vars(classifier)))

    @rpc(Role.ADMIN)
    def UpdateClassifier(self, request: pb.UpdateClassifierRequest, _: ServicerContext) -> pb.UpdateClassifierResponse:
        settings = requests.classifier_settings_of(request)
        updated = update_classifier(self._backend, request.classifier, settings, requests.key_of(request))
        return pb.UpdateClassifierResponse(classifier=pb.Classifier(**vars(updated)))

    @rpc(Role.ADMIN)
    def ListClassifiers(self, request: pb.ListClassifiersRequest, _: ServicerContext) -> pb.ListClassifiersResponse:
        page = list_classifiers(self._backend, request.page_size, request.page_token)
        classifiers = [pb.Classifier(**vars(item)) for item in page.items]
        return pb.ListClassifiersResponse(classifiers=classifiers, next_page_token=page.next_token)

    @rpc(Role.ADMIN)
    def DeleteClassifier(self, request: pb.DeleteClassifierRequest, _: ServicerContext) -> pb.DeleteClassifierResponse:
        delete_classifier(self._backend, request.classifier, requests.key_of(request))
        return pb.DeleteClassifierResponse()

    @rpc(Role.ADMIN)
    def RegisterClasses(
        self, request: pb.RegisterClassesRequest, context: ServicerContext
    ) -> pb.RegisterClassesResponse:
        changes = requests.registrations_of(request.classes)
        done = change_classes(self._backend, request.classifier, changes, requests.key_of(request), context.is_active)
        added = [pb.Class(id=class_id, name=change.name) for class_id, change in enumerate(changes, done.first_new_id)]
        outlooks = [pb.ClassOutlook(**vars(outlook)) for outlook in done.outlooks]
        return pb.RegisterClassesResponse(
            classes=added, version=done.version, outlooks=outlooks, warnings=done.warnings, taken=_taken(done)
        )

    @rpc(Role.ADMIN)
    def ChangeClasses(self, request: pb.ChangeClassesRequest, context: ServicerContext) -> pb.ChangeClassesResponse:
        changes, key = requests.class_changes_of(request.changes), requests.key_of(request)
        group = requests.undo_group_of(request)
        done = change_classes(self._backend, request.classifier, changes, key, context.is_active, group)
        outlooks = [pb.ClassOutlook(**vars(outlook)) for outlook in done.outlooks]
        return pb.ChangeClassesResponse(
            version=done.version, outlooks=outlooks, notes=done.notes, warnings=done.warnings, taken=_taken(done)
        )

    @rpc(Role.ADMIN)
    def ListClasses(self, request: pb.ListClassesRequest, _: ServicerContext) -> pb.ListClassesResponse:
        paging, wanted = (request.page_size, request.page_token), request.with_prototypes
        version, page = list_classes(self._backend, request.classifier, request.version, *paging)
        classes = [_class(item, wanted) for item in page.items]
        return pb.ListClassesResponse(classes=classes, version=version, next_page_token=page.next_token)

    @rpc(Role.ADMIN)
    def ListFormerNames(self, request: pb.ListFormerNamesRequest, _: ServicerContext) -> pb.ListFormerNamesResponse:
        page = list_former_names(self._backend, request.classifier, request.page_size, request.page_token)
        names = [pb.FormerName(**vars(item)) for item in page.items]
        return pb.ListFormerNamesResponse(former_names=names, next_page_token=page.next_token)

    @rpc(Role.ADMIN, CallKind.TRANSFER)
    def UploadSamples(
        self, stream: Iterator[pb.UploadSamplesRequest], context: ServicerContext
    ) -> pb.UploadSamplesResponse:
        count, warnings = upload_samples(self._backend, requests.upload_parts_of(stream), context.is_active)
        return pb.UploadSamplesResponse(sample_count=count, warnings=warnings)

    @rpc(Role.ADMIN)
    def AddSamples(self, request: pb.AddSamplesRequest, context: ServicerContext) -> pb.AddSamplesResponse:
        message = pb.UploadSamplesRequest(finish=True, **{field.name: value for field, value in request.ListFields()})
        count, warnings = upload_samples(self._backend, requests.upload_parts_of(iter([message])), context.is_active)
        return pb.AddSamplesResponse(sample_count=count, warnings=warnings)

    @rpc(Role.ADMIN)
    def ListSamples(self, request: pb.ListSamplesRequest, _: ServicerContext) -> pb.ListSamplesResponse:
        wanted = SampleFilter(
            requests.split_of(request.split), request.label, request.with_features, request.with_content, request.search
        )
        page = list_samples(self._backend, request.classifier, wanted, request.page_size, request.page_token)
        return pb.ListSamplesResponse(samples=map(_sample, page.items), next_page_token=page.next_token)

    @rpc(Role.ADMIN)
    def ChangeSamples(self, request: pb.ChangeSamplesRequest, _: ServicerContext) -> pb.ChangeSamplesResponse:
        changes, group = requests.sample_changes_of(request.changes), requests.undo_group_of(request)
        done = change_samples(self._backend, request.classifier, changes, requests.key_of(request), group)
        return pb.ChangeSamplesResponse(**asdict(done))

    @rpc(Role.ADMIN)
    def Undo(self, request: pb.UndoRequest, _: ServicerContext) -> pb.UndoResponse:
        group, key = requests.undo_group_of(request), requests.key_of(request)
        return pb.UndoResponse(**vars(undo(self._backend, request.classifier, group, request.dry_run, key)))


def _taken(done: ClassUpdate) -> pb.TakenRows | None:
    return pb.TakenRows(**asdict(done.taken)) if done.taken else None


def _class(item: Class, with_prototype: bool) -> pb.Class:
    prototype = item.prototype.tolist() if with_prototype else ()
    return pb.Class(id=item.id, name=item.name, prototype=prototype, seen=item.seen, descriptions=item.descriptions)


def _sample(item: Sample) -> pb.Sample:
    split, features = pb.Split.Value(f"SPLIT_{item.split.name}"), item.features.astype("<f4", copy=False).tobytes()
    fields: dict[str, Any] = vars(item) | {"split": split, "features": features}
    return pb.Sample(**fields)
