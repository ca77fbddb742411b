from . import deep as deep
from .descriptor import describe as describe
from .descriptor import describe_parts as describe_parts
from .fingerprints import fingerprint as fingerprint
from .thumbnails import thumbnail as thumbnail
from .thumbnails import value_span as value_span
