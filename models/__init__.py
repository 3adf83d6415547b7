"""Recurrent layers for any Keras model. Importing this registers them for `load_model`."""

from recurra.models.bidirectional import Bidirectional
from recurra.models.cell import Cell
from recurra.models.cells import CELLS
from recurra.models.pooling import Pooling
from recurra.models.recurrent import Recurrent

# A new file in cells/ is exported with no edit here.
globals().update({cell.__name__: cell for cell in CELLS.values()})

__all__ = ["CELLS", "Bidirectional", "Cell", "Pooling", "Recurrent"]
__all__ += [cell.__name__ for cell in CELLS.values()]
