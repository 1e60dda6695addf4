from .categories import UNSEEN as UNSEEN
from .categories import Texts as Texts
from .encoder import Encoded as Encoded
from .encoder import Encoder as Encoder
from .model import TableModel as TableModel
from .schema import Feature as Feature
