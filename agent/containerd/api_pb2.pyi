from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Empty(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Time(_message.Message):
    __slots__ = ("seconds", "nanos")
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    NANOS_FIELD_NUMBER: _ClassVar[int]
    seconds: int
    nanos: int
    def __init__(self, seconds: _Optional[int] = ..., nanos: _Optional[int] = ...) -> None: ...

class Version(_message.Message):
    __slots__ = ("version",)
    VERSION_FIELD_NUMBER: _ClassVar[int]
    version: str
    def __init__(self, version: _Optional[str] = ...) -> None: ...

class ByDigest(_message.Message):
    __slots__ = ("digest",)
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    digest: str
    def __init__(self, digest: _Optional[str] = ...) -> None: ...

class Images(_message.Message):
    __slots__ = ("images",)
    class Target(_message.Message):
        __slots__ = ("digest",)
        DIGEST_FIELD_NUMBER: _ClassVar[int]
        digest: str
        def __init__(self, digest: _Optional[str] = ...) -> None: ...
    class Image(_message.Message):
        __slots__ = ("name", "target")
        NAME_FIELD_NUMBER: _ClassVar[int]
        TARGET_FIELD_NUMBER: _ClassVar[int]
        name: str
        target: Images.Target
        def __init__(self, name: _Optional[str] = ..., target: _Optional[_Union[Images.Target, _Mapping]] = ...) -> None: ...
    IMAGES_FIELD_NUMBER: _ClassVar[int]
    images: _containers.RepeatedCompositeFieldContainer[Images.Image]
    def __init__(self, images: _Optional[_Iterable[_Union[Images.Image, _Mapping]]] = ...) -> None: ...

class Blob(_message.Message):
    __slots__ = ("digest", "size", "created_at", "labels")
    class LabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    digest: str
    size: int
    created_at: Time
    labels: _containers.ScalarMap[str, str]
    def __init__(self, digest: _Optional[str] = ..., size: _Optional[int] = ..., created_at: _Optional[_Union[Time, _Mapping]] = ..., labels: _Optional[_Mapping[str, str]] = ...) -> None: ...

class BlobReply(_message.Message):
    __slots__ = ("info",)
    INFO_FIELD_NUMBER: _ClassVar[int]
    info: Blob
    def __init__(self, info: _Optional[_Union[Blob, _Mapping]] = ...) -> None: ...

class Blobs(_message.Message):
    __slots__ = ("info",)
    class Entry(_message.Message):
        __slots__ = ("digest",)
        DIGEST_FIELD_NUMBER: _ClassVar[int]
        digest: str
        def __init__(self, digest: _Optional[str] = ...) -> None: ...
    INFO_FIELD_NUMBER: _ClassVar[int]
    info: _containers.RepeatedCompositeFieldContainer[Blobs.Entry]
    def __init__(self, info: _Optional[_Iterable[_Union[Blobs.Entry, _Mapping]]] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...

class Ingest(_message.Message):
    __slots__ = ("started_at", "updated_at", "ref", "offset")
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    UPDATED_AT_FIELD_NUMBER: _ClassVar[int]
    REF_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    started_at: Time
    updated_at: Time
    ref: str
    offset: int
    def __init__(self, started_at: _Optional[_Union[Time, _Mapping]] = ..., updated_at: _Optional[_Union[Time, _Mapping]] = ..., ref: _Optional[str] = ..., offset: _Optional[int] = ...) -> None: ...

class Ingests(_message.Message):
    __slots__ = ("statuses",)
    STATUSES_FIELD_NUMBER: _ClassVar[int]
    statuses: _containers.RepeatedCompositeFieldContainer[Ingest]
    def __init__(self, statuses: _Optional[_Iterable[_Union[Ingest, _Mapping]]] = ...) -> None: ...

class BySnapshotter(_message.Message):
    __slots__ = ("snapshotter",)
    SNAPSHOTTER_FIELD_NUMBER: _ClassVar[int]
    snapshotter: str
    def __init__(self, snapshotter: _Optional[str] = ...) -> None: ...

class Snapshots(_message.Message):
    __slots__ = ("info",)
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UNKNOWN: _ClassVar[Snapshots.Kind]
        COMMITTED: _ClassVar[Snapshots.Kind]
    UNKNOWN: Snapshots.Kind
    COMMITTED: Snapshots.Kind
    class Snapshot(_message.Message):
        __slots__ = ("name", "kind")
        NAME_FIELD_NUMBER: _ClassVar[int]
        KIND_FIELD_NUMBER: _ClassVar[int]
        name: str
        kind: Snapshots.Kind
        def __init__(self, name: _Optional[str] = ..., kind: _Optional[_Union[Snapshots.Kind, str]] = ...) -> None: ...
    INFO_FIELD_NUMBER: _ClassVar[int]
    info: _containers.RepeatedCompositeFieldContainer[Snapshots.Snapshot]
    def __init__(self, info: _Optional[_Iterable[_Union[Snapshots.Snapshot, _Mapping]]] = ...) -> None: ...

class Filters(_message.Message):
    __slots__ = ("filters",)
    FILTERS_FIELD_NUMBER: _ClassVar[int]
    filters: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, filters: _Optional[_Iterable[str]] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ("timestamp", "topic", "event")
    class Payload(_message.Message):
        __slots__ = ("value",)
        VALUE_FIELD_NUMBER: _ClassVar[int]
        value: bytes
        def __init__(self, value: _Optional[bytes] = ...) -> None: ...
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    timestamp: Time
    topic: str
    event: Event.Payload
    def __init__(self, timestamp: _Optional[_Union[Time, _Mapping]] = ..., topic: _Optional[str] = ..., event: _Optional[_Union[Event.Payload, _Mapping]] = ...) -> None: ...

class SnapshotEvent(_message.Message):
    __slots__ = ("key", "name")
    KEY_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    key: str
    name: str
    def __init__(self, key: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class ImageFilesystems(_message.Message):
    __slots__ = ("image_filesystems",)
    class Id(_message.Message):
        __slots__ = ("mountpoint",)
        MOUNTPOINT_FIELD_NUMBER: _ClassVar[int]
        mountpoint: str
        def __init__(self, mountpoint: _Optional[str] = ...) -> None: ...
    class Filesystem(_message.Message):
        __slots__ = ("fs_id",)
        FS_ID_FIELD_NUMBER: _ClassVar[int]
        fs_id: ImageFilesystems.Id
        def __init__(self, fs_id: _Optional[_Union[ImageFilesystems.Id, _Mapping]] = ...) -> None: ...
    IMAGE_FILESYSTEMS_FIELD_NUMBER: _ClassVar[int]
    image_filesystems: _containers.RepeatedCompositeFieldContainer[ImageFilesystems.Filesystem]
    def __init__(self, image_filesystems: _Optional[_Iterable[_Union[ImageFilesystems.Filesystem, _Mapping]]] = ...) -> None: ...
