from .codes import describe_regions as describe_regions
from .description import CoarseMap as CoarseMap
from .description import FineMap as FineMap
from .description import describe as describe
from .finder import Finder as Finder
from .geometry import Placement as Placement
