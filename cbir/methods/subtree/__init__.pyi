from .comparison import MarkedTree as MarkedTree
from .comparison import whole_pairs as whole_pairs
from .comparison import whole_score as whole_score
from .record import Record as Record
from .record import Tree as Tree
from .record import describe as describe
