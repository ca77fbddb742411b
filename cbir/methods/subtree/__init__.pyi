from .comparison import MarkedTree as MarkedTree
from .comparison import whole_pairs as whole_pairs
from .comparison import whole_score as whole_score
from .description import Description as Description
from .description import Tree as Tree
from .description import describe as describe
