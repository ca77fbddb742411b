from .hierarchy import Hierarchy as Hierarchy
from .regions import Regions as Regions
from .tree import Tree as Tree
from .tree import anatomy as anatomy
from .tree import build as build
