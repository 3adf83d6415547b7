"""Recurrent layers for any Keras model. Importing this registers them for `load_model`."""

from recurra.models.attention import Attention
from recurra.models.augmentation import LineDistortion, SpectrumMasking
from recurra.models.bidirectional import Bidirectional
from recurra.models.cell import Cell
from recurra.models.cells import CELLS
from recurra.models.convolutions import ColumnConvolutions, FrameConvolutions
from recurra.models.crf import CRF
from recurra.models.hopfield import Hopfield, ModernHopfield
from recurra.models.pooling import Pooling
from recurra.models.recurrent import Recurrent
from recurra.models.stack import Stack
from recurra.models.tokens import Spelling, TwoWayEmbedding

# A new file in cells/ is exported with no edit here.
_CELL_CLASSES = {variant.func.__name__: variant.func for variant in CELLS.values()}
globals().update(_CELL_CLASSES)

__all__ = [
    "CELLS",
    "CRF",
    "Attention",
    "Bidirectional",
    "Cell",
    "ColumnConvolutions",
    "FrameConvolutions",
    "Hopfield",
    "LineDistortion",
    "ModernHopfield",
    "Pooling",
    "Recurrent",
    "SpectrumMasking",
    "Spelling",
    "Stack",
    "TwoWayEmbedding",
]
__all__ += list(_CELL_CLASSES)
